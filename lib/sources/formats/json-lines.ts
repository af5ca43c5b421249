import { excerpt } from '../../contract/errors.js';
import { quoting } from '../../contract/wording.js';
import type { Chunks } from '../part.js';
import type { Rows } from '../rows.js';
import type { FileFindings } from './format.js';
import { type Fields, isFields, JsonNumber, MAX_DEPTH } from './json-paths.js';
import { flatRowPattern } from './json-pattern.js';
import { JsonRows } from './json-rows.js';
import { lineBlocks } from './text.js';

const NUMBER = /-?\d[\d.eE+-]*/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Reads one JSON value a line. */
export async function readJsonLines(
  text: Chunks,
  column: string | undefined,
  rows: Rows,
): Promise<FileFindings> {
  const values = new JsonRows(column, rows);
  let usual: RegExp | undefined;
  for await (const block of lineBlocks(text, rows)) {
    const lines = block.toString();
    for (let start = 0, next = 0; start < lines.length; start = next) {
      rows.position++;
      next = lines.indexOf('\n', start) + 1;
      if (usual) usual.lastIndex = start;
      const match = usual?.exec(lines);
      if (match) {
        rows.addText(match[1] ?? match[2]!);
        continue;
      }
      const line = lines.slice(start, next - 1);
      if (line.trim() === '') rows.addEmpty();
      else values.add(withExactNumbers(parse(line, rows), line, values));
      if (values.field !== undefined && !values.path)
        usual ??= flatRowPattern(values.field, values.usualNames, 'line');
    }
  }
  return { whereIdsAre: values.finish() };
}

function parse(line: string, rows: Rows): unknown {
  try {
    return JSON.parse(line);
  } catch {
    const advice =
      rows.endsAbruptly && /^\s*[{["]/.test(line)
        ? 'The file may be cut off.'
        : 'Write one JSON value a line, and nothing else.';
    throw rows.invalid(quoting`${excerpt(line, 'the line')} is not valid JSON. ${advice}`);
  }
}

/** Replaces the numbers that may be the id with what the line says, which JSON.parse may have rounded. */
function withExactNumbers(value: unknown, line: string, { field, path, looksInside }: JsonRows): unknown {
  if (typeof value === 'number') return new JsonNumber(line.trim());
  if (typeof value !== 'object' || value === null) return value;
  const fields = value as Record<string, unknown>;
  if (field === undefined || path || (looksInside && Array.isArray(fields[field]))) {
    return exactly(fields, withNumbersAsText(line), 0);
  }
  if (typeof fields[field] === 'number') fields[field] = new JsonNumber(numberText(line, field));
  return fields;
}

/** `written` is the same value with its numbers as text. */
function exactly(value: unknown, written: unknown, depth: number): unknown {
  if (typeof value === 'number') return new JsonNumber(written as string);
  if (depth <= MAX_DEPTH && (isFields(value) || Array.isArray(value))) {
    const fields = value as Fields;
    for (const name of Object.keys(fields))
      fields[name] = exactly(fields[name], (written as Fields)[name], depth + 1);
  }
  return value;
}

function withNumbersAsText(line: string): Fields {
  return JSON.parse(line.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)));
}

/** How the number in a top-level field of a valid line is written. */
function numberText(line: string, name: string): string {
  const key = `"${name}"`;
  const at = line.indexOf(key);
  // Without escapes, a name that occurs once can only be that field's.
  if (!line.includes('\\') && !line.includes(key, at + 1))
    return NUMBER.exec(line.slice(at + key.length))![0];
  return withNumbersAsText(line)[name] as string;
}
