// The parts of one export differ only in counters and random tokens, and their counters leave no gap.
import { posix } from 'node:path';
import { CohortSyncError } from '../../contract/errors.js';
import type { FolderEntry } from './folder.js';
import { TOKEN } from './runs.js';

/** A hexadecimal word, a number that is not a version, or the letters with which `split` counts. */
const VARYING =
  /(?<![\da-z])[\da-f]{4,}(?![\da-z])|(?<!\d|(?<![a-z])v)\d+|(?<=^[^.]*)[a-z]{1,2}(?=\.|$)|(?<=\.)a[a-z]$/g;
const SET_ASIDE = /(^|[-_. ])(archived?|backups?|bak|old|previous|copy|te?mp|trash)$/i;
const UNFINISHED = /\.(filepart|part|partial|crdownload|download|tmp|inprogress|uploading|_COPYING_)$/i;
const OF_TOTAL = /\d+([-_]of[-_])(\d+)/;

const TOGETHER = 'or pass --one-export if these files are the whole of one export';

/** A name without what differs between the parts of one export. */
export function patternOf(name: string): string {
  return name.replace(TOKEN, '*').replace(VARYING, '#');
}

/** Folders may have any names, as regions do, unless one is for files that were set aside. */
function patternOfPath(path: string): string {
  const folders = path.split('/').slice(0, -1);
  const kept = folders.map((name) => (SET_ASIDE.test(name) && !name.includes('=') ? name : ''));
  return [...kept, patternOf(posix.basename(path))].join('/');
}

/** `isVouchedFor`: the producer has said that the export is complete, so a gap is a part that had no rows. */
export function requireOneSeries(parts: readonly FolderEntry[], folder: string, isVouchedFor: boolean): void {
  const paths = parts.map(({ path }) => path);
  const unfinished = paths.find((path) => UNFINISHED.test(path));
  if (unfinished) {
    const message = `${folder} holds ${unfinished}, which is named as an unfinished file. Wait for it or remove it, ${TOGETHER}.`;
    throw new CohortSyncError('SourceUnavailable', message);
  }
  const pattern = patternOfPath(paths[0] ?? '');
  const other = paths.find((path) => patternOfPath(path) !== pattern);
  if (other) {
    const message = `${folder} holds ${paths[0]} and ${other}, which are not named as parts of one export, and may be two versions. Name one file, ${TOGETHER}.`;
    throw new CohortSyncError('SourceInvalid', message);
  }
  const afterGap = isVouchedFor ? undefined : firstAfterGap(paths);
  if (afterGap) {
    const message = `A part is missing from ${folder}: the one before ${afterGap}. Copy or export it again, ${TOGETHER}.`;
    throw new CohortSyncError('SourceInvalid', message);
  }
}

/** Names such as `2-of-3` say how many parts there are, which nothing overrules. */
export function requireDeclaredCount(parts: readonly FolderEntry[], folder: string): void {
  const counts = new Map<string, number>();
  for (const { path } of parts.filter((part) => OF_TOTAL.test(posix.basename(part.path)))) {
    const series = path.replace(TOKEN, '*').replace(OF_TOTAL, '0$1$2');
    counts.set(series, (counts.get(series) ?? 0) + 1);
  }
  for (const [series, count] of counts) {
    const total = Number(OF_TOTAL.exec(posix.basename(series))![2]);
    if (count >= total) continue;
    const message = `A part is missing from ${folder}: its names count ${total}, and it has ${count}. Copy or export it again.`;
    throw new CohortSyncError('SourceInvalid', message);
  }
}

/** Each counter that varies must run from 0 or 1 without a gap, for each value of those before it. */
function firstAfterGap(paths: readonly string[]): string | undefined {
  const counters = new Map<string, Map<number, string>>();
  for (const path of paths) {
    const name = posix.basename(path).replace(TOKEN, '*');
    for (const { 0: text, index } of name.matchAll(VARYING)) {
      const before = `${posix.dirname(path)}/${name.slice(0, index)}`;
      counters.set(before, (counters.get(before) ?? new Map()).set(countOf(text), path));
    }
  }
  for (const counter of counters.values()) {
    if (counter.size === 1 || counter.has(Number.NaN)) continue;
    for (const [count, path] of counter) if (count > 1 && !counter.has(count - 1)) return path;
  }
  return undefined;
}

/** NaN for a hexadecimal word, which counts nothing. */
function countOf(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  if (text.length > 2) return Number.NaN;
  return text.split('').reduce((count, letter) => count * 26 + Number.parseInt(letter, 36) - 10, 0) + 1;
}
