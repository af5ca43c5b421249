import { MAX_ROW_BYTES } from '../limits.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';
import type { Declared, FileFindings } from './format.js';
import { type Fields, JsonNumber } from './json-paths.js';
import { flatRowPattern } from './json-pattern.js';
import { JsonRows } from './json-rows.js';
import { type Token, TokenReader, type TokenSink } from './json-tokens.js';

/** `sequence`: values one after another, as jq prints them. `cohort`: Amplitude's object around `memberIds`. */
export type DocumentKind = 'sequence' | 'array' | 'cohort';

/** How many brackets are open around a row. */
const ROW_DEPTH = { sequence: 0, array: 1, cohort: 2 } as const;

const ENVELOPE_FIELDS = new Set(['cohortId', 'groupType', 'lastModified', 'size']);

/** Stands for a value that cannot be an id, and so is not built. */
const OTHER = Symbol('other');

/** Streams JSON whose rows are not lines. */
export async function readJsonDocument(
  text: Chunks,
  kind: DocumentKind,
  column: string | undefined,
  rows: Rows,
): Promise<FileFindings> {
  const values = new JsonRows(column, rows, kind !== 'sequence');
  const walker = new Walker(kind, values, rows);
  const reader = new TokenReader(kind === 'sequence', walker, rows);
  let bytesWithoutRow = 0;
  for await (const chunk of text) {
    const rowsBefore = walker.rowsSeen;
    reader.write(chunk);
    // A chunk's usual rows follow one that the walker has seen.
    bytesWithoutRow = walker.rowsSeen === rowsBefore ? bytesWithoutRow + chunk.length : 0;
    if (bytesWithoutRow > MAX_ROW_BYTES) throw rows.tooLong();
    await rows.pause();
  }
  reader.end();

  const whereIdsAre = values.finish();
  rows.position = 0;
  return kind === 'cohort' ? { whereIdsAre, declared: checked(walker, rows) } : { whereIdsAre };
}

function checked({ envelope, sawMembers }: Walker, rows: Rows): Declared {
  if (!sawMembers) throw rows.invalid('the object has no "memberIds" list. Export it again.');
  const text = (name: string): string | undefined => {
    const value = envelope.get(name);
    return value instanceof JsonNumber ? value.text : typeof value === 'string' ? value : undefined;
  };
  const whole = (name: string): number | undefined => {
    if ((envelope.get(name) ?? null) === null) return undefined;
    if (/^\d+(\.0+)?$/.test(text(name) ?? '')) return Number(text(name));
    throw rows.invalid(`"${name}" is not a whole number. Export it again.`);
  };
  const size = whole('size');
  const members = rows.count - rows.empty;
  if (size !== undefined && members < size) {
    throw rows.invalid(`it declares a size of ${size} but lists only ${members}. Export it again.`);
  }
  return {
    cohortId: text('cohortId'),
    groupType: text('groupType'),
    lastModified: whole('lastModified'),
    size,
  };
}

/** Turns tokens into rows, one row at a time. */
class Walker implements TokenSink {
  /** A cohort's fields other than its members. */
  readonly envelope = new Map<string, unknown>();
  sawMembers = false;
  rowsSeen = 0;
  private readonly rowDepth: number;
  private readonly values: JsonRows;
  private readonly rows: Rows;
  private amongRows: boolean;
  private depth = 0;
  private key = '';
  /** The row that is being built, then what is open inside it. */
  private readonly building: (Fields | unknown[])[] = [];
  private usual: RegExp | undefined;

  constructor(kind: DocumentKind, values: JsonRows, rows: Rows) {
    this.rowDepth = ROW_DEPTH[kind];
    this.amongRows = kind !== 'cohort';
    this.values = values;
    this.rows = rows;
  }

  take(token: Token): void {
    switch (token.name) {
      case 'stringValue':
      case 'nullValue':
        return this.value(token.value);
      case 'numberValue':
        return this.value(new JsonNumber(token.value));
      case 'keyValue':
        this.key = token.value;
        return;
      case 'startObject':
      case 'startArray':
        return this.open(token.name === 'startObject');
      case 'endObject':
      case 'endArray':
        return this.close();
      case 'trueValue':
      case 'falseValue':
        return this.value(token.value);
      default:
        return this.value(OTHER);
    }
  }

  usualRow(): RegExp | undefined {
    const { field, path } = this.values;
    if (path || !this.amongRows || this.depth !== this.rowDepth || field === undefined) return undefined;
    return (this.usual ??= flatRowPattern(
      field,
      this.values.usualNames,
      this.depth === 0 ? 'sequence' : 'element',
    ));
  }

  private value(value: unknown): void {
    if (!this.amongRows) {
      if (this.depth === 1 && ENVELOPE_FIELDS.has(this.key)) this.envelope.set(this.key, value);
      if (this.key === 'size' && value instanceof JsonNumber && this.depth === 1 && !this.sawMembers) {
        this.rows.expect(Number(value.text));
      }
    } else if (this.depth === this.rowDepth) {
      this.rowsSeen++;
      this.values.add(value);
    } else {
      const inner = this.building.at(-1);
      if (Array.isArray(inner)) inner.push(value);
      else if (inner) inner[this.key] = value;
    }
  }

  private open(isObject: boolean): void {
    if (!this.amongRows && !isObject && this.depth === 1 && this.key === 'memberIds') {
      this.amongRows = this.sawMembers = true;
    } else if (this.amongRows && (isObject || this.depth > this.rowDepth)) {
      const opened = isObject ? Object.create(null) : [];
      if (this.depth > this.rowDepth) this.value(opened);
      this.building.push(opened);
    } else {
      this.value(OTHER);
    }
    this.depth++;
  }

  private close(): void {
    this.depth--;
    if (this.depth < this.rowDepth) this.amongRows = false;
    const closed = this.building.pop();
    if (closed && this.depth === this.rowDepth) this.value(closed);
  }
}
