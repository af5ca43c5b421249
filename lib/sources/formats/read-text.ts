import type { Peeked } from '../chunks.js';
import { MAX_ROW_BYTES } from '../limits.js';
import type { Rows } from '../rows.js';
import { columnNote, EXACT_HEADING, idsInColumn, isColumnNumber } from './columns.js';
import { readCsv } from './csv.js';
import { extensionOf, otherTextKind, startsLikeJson } from './detect.js';
import { BARE_IDS, type FileFindings, type ReadOptions } from './format.js';
import { readJsonLines } from './json-lines.js';
import { readLines } from './lines.js';
import { tableShapeOf } from './table-shape.js';

/** Reads text in whichever format it opens with. `head` must hold the longest row that is allowed. */
export async function readText(text: Peeked, options: ReadOptions, rows: Rows): Promise<FileFindings> {
  const opening = text.head.toString();
  const { format, delimiter, header } = options;
  const extension = extensionOf(rows.file) ?? '';
  const other = format !== 'lines' && otherTextKind(opening);
  if (other) throw rows.invalid(`this is ${other}.`);
  const seemsJson = startsLikeJson(opening) || /^(nd)?jsonl?$/.test(extension);
  if (format === 'json' || (format === undefined && !delimiter && !header && seemsJson)) {
    return readJson(text, opening, options.column, rows);
  }

  const shape = tableShapeOf(opening, options, rows);
  const { headerLines, width, column } = shape;
  rows.column = columnNote(shape.header?.[column], column + 1, options.column);
  if (format === 'lines' || shape.header?.[column] === EXACT_HEADING) rows.trust('said');
  rows.expectHeading(shape.header?.[column], !shape.header && header === undefined);
  if (shape.delimiter) {
    await readCsv(text.chunks, shape, shape.delimiter, rows);
  } else {
    const isCsv = format === 'csv' || extension === 'csv' || shape.header !== undefined;
    const dialect = format === 'lines' ? 'literal' : isCsv ? 'csv' : 'list';
    await readLines(text.chunks, { ...shape, dialect }, rows);
  }
  if (rows.count === rows.empty) return { headerLines };
  const heading = shape.header && idsInColumn(shape.header[column]!);
  if (width === 1) return { headerLines, whereIdsAre: BARE_IDS, heading };
  const byName = heading && !isColumnNumber(options.column ?? '');
  return { headerLines, whereIdsAre: byName ? heading : `${width} columns` };
}

async function readJson(
  { chunks }: Peeked,
  opening: string,
  column: string | undefined,
  rows: Rows,
): Promise<FileFindings> {
  const start = opening.trimStart();
  const isCohort = start[0] === '{' && /[{,]\s*"memberIds"\s*:\s*\[/.test(start);
  const isIndented = /^\{\s*\n/.test(start) || /^\{[^\n]*,\s*\n/.test(start);
  const isOneObject = start[0] === '{' && !isCohort && !/\}\s*\{/.test(start);
  if (isOneObject && start.trimEnd().length > MAX_ROW_BYTES && start.includes('[')) {
    rows.position = 1;
    throw rows.tooLong(`If it is one object around a list, unwrap it, as with jq -c '.results[]'.`);
  }
  if (start[0] !== '[' && !isCohort && !isIndented) return readJsonLines(chunks, column, rows);
  const { readJsonDocument } = await import('./json-document.js');
  return readJsonDocument(
    chunks,
    isCohort ? 'cohort' : start[0] === '[' ? 'array' : 'sequence',
    column,
    rows,
  );
}
