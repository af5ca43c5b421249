import { excerpt } from '../../contract/errors.js';
import { quoting, type Wording } from '../../contract/wording.js';
import { SAMPLE_ROWS } from '../limits.js';
import type { Rows } from '../rows.js';
import { type Flag, flagOf, refuseFlagged, refuseReport, refuseSomePages } from './claims.js';
import {
  columnNote,
  idColumn,
  idsInColumn,
  isColumnNumber,
  isHeading,
  isNamed,
  isOwnId,
  isUsualName,
  listed,
  named,
  normalised,
} from './columns.js';
import { BARE_IDS } from './format.js';
import { type Fields, isFields, JsonNumber, listsIn, pathsIn, valuesAt } from './json-paths.js';
import { dotted, type Path, refuseRivals } from './nested.js';

/** Past this many names, the search for the id field ends. */
const MAX_FIELDS = 10_000;

/** Files in which a lone object is a row like any other. */
const FILE_OF_ROWS = /\.(jsonl|ndjson)(\.\w+)?$|(^|\/)part-[^/]*$/i;

/** The field in which an API's answer would have its members. */
function listAround(fields: Fields, file: string): string | undefined {
  const isLong = (path: Path): boolean => {
    const items = valuesAt(fields, path);
    return items.length > 1 || isFields(items[0]);
  };
  const list = FILE_OF_ROWS.test(file) ? undefined : listsIn(fields).find(isLong);
  if (list) return dotted(list);
  return Object.keys(fields).find((name) => {
    const isNested = Array.isArray(fields[name]) || isFields(fields[name]);
    return isNested && /^(members|users|results|items|.*ids)$/.test(normalised(name));
  });
}

/** Finds the id in each JSON value. BigQuery and Spark leave out a field that is null, so any row may lack it. */
export class JsonRows {
  /** The field that holds the ids, once it is known. */
  field: string | undefined;
  /** The fields of the rows by which it was chosen. */
  private readonly names = new Set<string>();
  /** Where the ids are, if they are deeper than a row's own fields. */
  path: Path | undefined;
  /** The paths below the fields of the opening rows, by their dotted names. */
  private readonly nested = new Map<string, Path>();
  private readonly column: string | undefined;
  private readonly rows: Rows;
  private mayBeOutranked = false;
  /** The rows stand in a list, so none of them is the whole answer of an API. */
  private readonly isList: boolean;
  private readonly flags = new Map<string, Flag | undefined>();
  /** The first and the last object that held a list of ids. */
  private pages: [Fields, Fields] | undefined;
  private readonly held: { fields: Fields; position: number }[] = [];

  constructor(column: string | undefined, rows: Rows, isList: boolean = false) {
    this.isList = isList;
    this.column = column;
    this.rows = rows;
  }

  /** Whether more of a row may be needed than its own fields. */
  get looksInside(): boolean {
    return this.field === undefined || this.column !== undefined;
  }

  /** The fields of a row that needs no judgement. */
  get usualNames(): string[] {
    return [...this.names].filter((name) => !this.flagOf(name));
  }

  add(value: unknown): void {
    if (!isFields(value)) {
      if (this.isList && this.field === undefined) this.rows.trust('typed');
      return this.addId(value);
    }
    if (this.field !== undefined) return this.addFields(value, this.field);
    for (const name of Object.keys(value)) this.names.add(name);
    for (const path of pathsIn(value)) {
      if (path.length > 1 && this.nested.size < MAX_FIELDS) this.nested.set(dotted(path), path);
    }
    if (this.held.push({ fields: value, position: this.rows.position }) >= SAMPLE_ROWS) this.chooseField();
  }

  /** Call after the last value. Returns where the ids were. */
  finish(): Wording | undefined {
    if (this.field === undefined && this.held.length > 0) this.chooseField(true);
    this.rows.position = 0;
    if (this.pages) refuseSomePages(...this.pages, this.rows);
    if (this.field !== undefined) return idsInColumn(this.field);
    this.rows.column = { number: 1 };
    return this.rows.count > this.rows.empty ? BARE_IDS : undefined;
  }

  private chooseField(atEnd: boolean = false): void {
    const { rows, column } = this;
    const { position } = rows;
    const all = [...new Set([...this.names, ...this.nested.keys()])];
    const names = column?.includes('.') ? all : [...this.names];
    const held = this.held.splice(0);
    if (!atEnd && this.isStillToCome(names)) {
      // One is kept back, so that the end of the file still finds the question open.
      this.held.push(held.pop()!);
      for (const _ of held) rows.addEmpty();
      return;
    }
    rows.position = 0;
    if (names.length === 0) {
      for (const _ of held) rows.addEmpty();
      return;
    }
    if (column === undefined && !names.some(isHeading)) {
      throw rows.invalid(
        quoting`no field looks like an id. The fields are ${listed(all)}. Pass --column with a name.`,
      );
    }
    this.field = names[idColumn(names, column, rows, all)]!;
    this.path = this.names.has(this.field) ? undefined : this.nested.get(this.field);
    rows.column = columnNote(this.field, names.indexOf(this.field) + 1, column);
    this.mayBeOutranked = column === undefined && !isOwnId(this.field, rows);
    const list = this.mayBeOutranked && held.length === 1 && listAround(held[0]!.fields, rows.file);
    if (list) {
      throw rows.invalid(
        quoting`this is one object around ${named(list)}, so ${named(this.field)} may be the cohort's own. The fields are ${listed(all)}. Pass --column with the one that has the ids.`,
      );
    }
    if (column === undefined) {
      const lists = held.flatMap(({ fields }) => listsIn(fields));
      refuseRivals(this.field, [...this.nested.values()], lists, rows);
    }
    const isAlone =
      atEnd && held.length === 1 && rows.count === 0 && !this.isList && !FILE_OF_ROWS.test(rows.file);
    if (isAlone && !isOwnId(this.field, rows)) refuseReport(held[0]!.fields, column === undefined, rows);
    for (const row of held) {
      rows.position = row.position;
      this.addFields(row.fields, this.field);
    }
    rows.position = position;
  }

  /** Whether the id has been null in every row so far. */
  private isStillToCome(names: readonly string[]): boolean {
    const { column } = this;
    if (names.length > MAX_FIELDS) return false;
    if (column === undefined) return !names.some(isHeading);
    return !isColumnNumber(column) && !names.some((name) => isNamed(name, column));
  }

  private addFields(fields: Fields, field: string): void {
    this.checkFlags(fields);
    if (this.path || (this.column !== undefined && Array.isArray(fields[field]))) {
      this.notePage(fields, this.path ?? [field]);
      for (const id of valuesAt(fields, this.path ?? [field])) this.addId(id);
      return;
    }
    const hasId = Object.hasOwn(fields, field);
    if (!hasId || this.mayBeOutranked) {
      for (const name in fields) {
        if (name !== field && this.isRival(name, field, hasId)) this.refuse(name, field);
        if (this.mayBeOutranked && !this.names.has(name) && typeof fields[name] === 'object') {
          refuseRivals(
            field,
            pathsIn(fields[name], [name]).filter(({ length }) => length > 1),
            listsIn(fields[name], [name]),
            this.rows,
          );
        }
      }
    }
    this.addId(hasId ? fields[field] : null);
  }

  private flagOf(name: string): Flag | undefined {
    if (this.flags.size >= MAX_FIELDS) this.flags.clear();
    if (!this.flags.has(name)) this.flags.set(name, flagOf(name, this.rows));
    return this.flags.get(name);
  }

  /** An object whose ids are in a list may be one of an API's pages, and the list's items are then the rows. */
  private notePage(fields: Fields, path: Path): void {
    const list = listsIn(fields).find((other) => other.every((name, at) => name === path[at]));
    if (!list) return;
    this.pages = [this.pages?.[0] ?? fields, fields];
    for (const item of valuesAt(fields, list).filter(isFields)) this.checkFlags(item);
  }

  private checkFlags(fields: Fields): void {
    for (const name in fields) {
      const flag = name !== this.field && this.flagOf(name);
      if (flag) refuseFlagged(flag, fields[name], this.rows);
    }
  }

  /** Whether a field would have changed the choice, had it been in the opening rows. */
  private isRival(name: string, field: string, hasId: boolean): boolean {
    if (this.names.has(name)) return false;
    if (!hasId && isNamed(name, field)) return true;
    return this.column === undefined && (hasId ? isOwnId(name, this.rows) : isUsualName(name));
  }

  private refuse(name: string, field: string): never {
    throw this.rows.invalid(
      quoting`the row has ${named(name)}, and earlier rows have their id in ${named(field)}. Correct the export, or pass --column.`,
    );
  }

  private addId(id: unknown): void {
    if (typeof id === 'string') return this.rows.addText(id);
    if (id === null) return this.rows.addEmpty();
    if (!(id instanceof JsonNumber)) {
      const inside = this.field === undefined ? [] : pathsIn(id, this.path ?? [this.field]).map(dotted);
      const advice =
        typeof id === 'object' && inside.length > 0
          ? quoting`If the ids are inside it, pass --column with one of ${listed([...new Set(inside)])}.`
          : 'Correct the export.';
      throw this.rows.invalid(quoting`the id is neither a string nor a number. ${advice}`);
    }
    if (/[.e]/i.test(id.text)) {
      throw this.rows.invalid(
        quoting`the id ${excerpt(id.text)} is a floating-point number, so it may have been rounded. Export ids as strings.`,
      );
    }
    this.rows.addText(id.text);
  }
}
