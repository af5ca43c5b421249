import { arrayBuffer } from 'node:stream/consumers';
import { type FileMetaData, parquetMetadataAsync, parquetSchema, type SchemaTree } from 'hyparquet';
import { CohortSyncError } from '../../contract/errors.js';
import { quoting, type Wording } from '../../contract/wording.js';
import type { SeekablePart } from '../part.js';
import type { Rows } from '../rows.js';
import { flagOf, refuseFlagged } from './claims.js';
import { columnNote, idColumn, idsInColumn, named } from './columns.js';
import type { FileFindings } from './format.js';
import { dotted, refuseRivals } from './nested.js';
import { describeFault, ParquetFault } from './parquet-fault.js';
import { valueAdder } from './parquet-ids.js';
import { columnPages } from './parquet-pages.js';
import { Spans } from './parquet-strings.js';

const MAX_FOOTER_BYTES = 32 << 20;
const ROWS_BETWEEN_PAUSES = 4096;

/** Reads a Parquet file's footer and its id column, and besides them only a column that marks rows as deleted. */
export async function readParquet(
  part: SeekablePart,
  columnName: string | undefined,
  rows: Rows,
  onProgress: (fraction: number) => void,
): Promise<FileFindings> {
  rows.unit = 'row';
  const damaged = (how: Wording): Error =>
    rows.invalid(quoting`the Parquet file is cut off or damaged (${how}). Export or copy it again.`);
  const explained = (error: unknown): Error =>
    error instanceof CohortSyncError ? error : damaged(describeFault(error));
  async function* decoded<T>(pages: AsyncIterable<T>): AsyncIterable<T> {
    try {
      yield* pages;
    } catch (error) {
      throw explained(error);
    }
  }

  const metadata = await readFooter(part).catch(async (error: unknown) => {
    const start = Buffer.from(await arrayBuffer(part.readRange(0, Math.min(4, part.size)))).toString();
    if ('PAR1'.startsWith(start)) throw explained(error);
    throw rows.invalid(
      'it is not Parquet, although its name or --format says so. Rename it, or pass the right --format.',
    );
  });
  const total = Number(metadata.num_rows);
  rows.expect(total);
  const root = parquetSchema(metadata);
  const lineage = findIds(root, columnName, rows);
  const column = lineage.at(-1)!;
  const add = valueAdder(column.element, rows);

  async function* pagesOf(path: SchemaTree[]): ReturnType<typeof columnPages> {
    rows.position = 0;
    for (const group of metadata.row_groups.filter(({ num_rows }) => num_rows > 0)) {
      const chunk = group.columns.find(
        ({ meta_data }) => meta_data?.path_in_schema.join('\0') === path.at(-1)!.path.join('\0'),
      )?.meta_data;
      if (!chunk) throw damaged('a row group lacks a column');
      yield* decoded(columnPages(part, chunk, path));
    }
  }

  for (const other of root.children.filter((child) => child !== column && child.children.length === 0)) {
    const flag = flagOf(other.element.name, rows);
    if (!flag) continue;
    for await (const values of pagesOf([root, other])) {
      for (let at = 0; at < values.length; at++) {
        rows.position++;
        refuseFlagged(
          flag,
          values instanceof Spans ? values.bytes.subarray(values.starts[at], values.ends[at]) : values[at],
          rows,
        );
      }
      await rows.pause();
    }
  }
  for await (const values of pagesOf(lineage)) {
    for (let at = 0; at < values.length; at++) {
      if (++rows.position % ROWS_BETWEEN_PAUSES === 0) await rows.pause();
      if (values instanceof Spans) rows.addBytes(values.bytes, values.starts[at], values.ends[at]);
      else if (values[at] === undefined) throw damaged('a value is missing');
      else if (values[at] === null) rows.addEmpty();
      else add(values[at]);
    }
    onProgress(Math.min(1, rows.count / total));
  }
  rows.position = 0;
  if (rows.count !== total) throw damaged(`it declares ${total} rows and holds ${rows.count}`);
  return { whereIdsAre: idsInColumn(dotted(column.path)) };
}

/** Each column that holds values, with the groups above it. */
function leavesOf(lineage: readonly SchemaTree[]): SchemaTree[][] {
  const { children } = lineage.at(-1)!;
  return children.length === 0 ? [[...lineage]] : children.flatMap((child) => leavesOf([...lineage, child]));
}

function isRepeated({ element }: SchemaTree): boolean {
  return element.repetition_type === 'REPEATED';
}

/** A column's path as its writer knows it, without the `list.element` that Parquet puts inside a list. */
function pathOf(lineage: readonly SchemaTree[]): string[] {
  const isList = (at: number): boolean => {
    const element = lineage[at]?.element;
    return (element?.logical_type?.type ?? element?.converted_type) === 'LIST';
  };
  const isWrapper = (at: number): boolean =>
    at === 0 || isList(at - 1) || (isList(at - 2) && lineage[at - 1]!.children.length === 1);
  return lineage.filter((_, at) => !isWrapper(at)).map(({ element }) => element.name);
}

/** The column of the ids, after the root and any groups that hold it. */
function findIds(root: SchemaTree, asked: string | undefined, rows: Rows): SchemaTree[] {
  const nested = leavesOf([root]).filter(({ length }) => length > 2);
  const own = root.children.map((child) => [root, child]);
  const deeper = nested.filter((lineage) => pathOf(lineage).length > 1);
  const choices = asked?.includes('.') ? [...own, ...deeper] : own;
  const names = choices.map((lineage) => dotted(pathOf(lineage)));
  const inner = deeper.map((lineage) => dotted(pathOf(lineage)));
  const at = idColumn(names, asked, rows, [...new Set([...names, ...inner])]);
  const lineage = choices[at]!;
  const isInList = (column: SchemaTree[]): boolean => column.slice(1).some(isRepeated);
  if (asked === undefined)
    refuseRivals(names[at]!, deeper.map(pathOf), nested.filter(isInList).map(pathOf), rows);
  if (isInList(lineage) || lineage.at(-1)!.children.length > 0) {
    throw rows.invalid(
      quoting`the column ${named(names[at]!)} is nested. Name a field of a struct, as in --column user.id. For a list, export one id a row.`,
    );
  }
  rows.column = columnNote(names[at], at < own.length ? at + 1 : undefined, asked);
  return lineage;
}

function readFooter(part: SeekablePart): Promise<FileMetaData> {
  const slice = (start: number, end: number = part.size): Promise<ArrayBuffer> => {
    if (end - start > MAX_FOOTER_BYTES)
      throw new ParquetFault(`its footer is larger than ${MAX_FOOTER_BYTES >> 20} MB`);
    return arrayBuffer(part.readRange(start, end));
  };
  return parquetMetadataAsync(
    { byteLength: part.size, slice },
    { initialFetchSize: 1 << 16, geoparquet: false },
  );
}
