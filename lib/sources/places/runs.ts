// Telling from the names and times of parts that more than one run of a job has written them.
import { posix } from 'node:path';
import { CohortSyncError } from '../../contract/errors.js';
import { SOURCE_DEFAULTS, type Source } from '../../contract/source.js';
import type { FolderEntry } from './folder.js';

const RANDOM = String.raw`(?<![\da-f])[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}(?![\da-f])`;
const UNIX_TIME = String.raw`(?<![\da-z])1[5-9]\d{8}(?:\d{3})?(?![\da-z])`;
const DATE_AND_TIME = String.raw`(?<!\d)20\d\d-?[01]\d-?[0-3]\d[T _-][0-2]\d[-_:.]?[0-5]\d`;
const QUERY_ID = String.raw`(?<!\d)\d{8}_\d{6}_\d{5}_[\da-z]{5}`;

/** A *token* is text in a name that differs each time that a job runs. It may be the run's, or one file's alone. */
export const TOKEN = new RegExp(`${RANDOM}|${UNIX_TIME}|${QUERY_ID}|${DATE_AND_TIME}`, 'g');
/** A token beside a part's number, as pandas, Spark and Glue write it, or Athena's id of the query. */
const RUN_TOKEN = new RegExp(
  String.raw`${QUERY_ID}|(?:${RANDOM}|${UNIX_TIME})(?=[-_]\d{1,6}(?![\da-z])|-part-)|(?<=part-\d+-(?:tid-\d+-)?)${RANDOM}`,
);
/** A folder for one run, named by the time at which that started, as Braze writes it. */
const FOLDER_OF_RUN = new RegExp(`^(.*/)?(?:${RANDOM}[-_])?(${UNIX_TIME})/`);
/** Snowflake's, Redshift's, BigQuery's, Athena's and dask's, none of which clears a folder before it writes. */
const NUMBERED_PART =
  /(_\d{1,3}_\d+_\d+|\d{4}_part_\d+|(?<!\d)0\d{11}|(^|\/)part\.\d+)(\.[^/]*)?$|(^|\/)\d{8}_\d{6}_\d{5}_[^/]+$/;

interface Run {
  readonly parts: FolderEntry[];
  /** Where its folder's name says so. */
  readonly startedAt: number | undefined;
}

/** Whether the user has said that files are one export, whatever their names. */
export function belongTogether({ oneExport, newestFolder }: Source): boolean {
  return oneExport === true || newestFolder === false;
}

/**
 * The parts of the only run, or of the newest where that was asked for and the names tell it.
 * In an export with a success file, `_SUCCESS`, each partition may come from a run of its own.
 */
export function partsOfOneRun(
  parts: readonly FolderEntry[],
  folder: string,
  source: Source,
  hasSuccessFile: boolean,
): readonly FolderEntry[] {
  if (belongTogether(source) && !source.newestFolder) return parts;
  const older = new Set<FolderEntry>();
  for (const runs of rivalRuns(parts, hasSuccessFile)) {
    const [newest, next] = runs.sort((a, b) => (b.startedAt ?? 0) - (a.startedAt ?? 0)) as [Run, Run];
    const isNewestKnown = (newest.startedAt ?? 0) > (next.startedAt ?? Number.POSITIVE_INFINITY);
    if (source.newestFolder && isNewestKnown) {
      for (const part of runs.slice(1).flatMap((run) => run.parts)) older.add(part);
    } else if (!source.oneExport && !isWithinGivenGap(runs, source)) {
      const advice = isNewestKnown
        ? 'Pass --newest-folder to read the newest'
        : 'Empty the folder before each export';
      throw new CohortSyncError(
        'SourceInvalid',
        `${folder} holds ${runs.length} exports: ${newest.parts[0]!.path} and ${next.parts[0]!.path} are named by different runs. ${advice}, or pass --one-export to read them all as one cohort.`,
      );
    }
  }
  return parts.filter((part) => !older.has(part));
}

/** Each list has two or more runs that wrote to the same place. */
function rivalRuns(parts: readonly FolderEntry[], hasSuccessFile: boolean): Run[][] {
  const byParent = new Map<string, Map<string, Run>>();
  for (const part of parts) {
    const found = runOf(part.path, hasSuccessFile);
    if (!found) continue;
    const runs = byParent.get(found.parent) ?? new Map<string, Run>();
    const run = runs.get(found.runToken) ?? { parts: [], startedAt: found.startedAt };
    run.parts.push(part);
    byParent.set(found.parent, runs.set(found.runToken, run));
  }
  return [...byParent.values()]
    .map((runs) => [...runs.values()])
    .filter((runs) => runs.length > 1 && !hasTokenForEachFile(runs));
}

function runOf(
  path: string,
  hasSuccessFile: boolean,
): { parent: string; runToken: string; startedAt?: number } | undefined {
  const [folder, parent = '', time] = FOLDER_OF_RUN.exec(path) ?? [];
  if (folder) return { parent, runToken: folder, startedAt: Number(time!.padEnd(13, '0')) };
  const runToken = RUN_TOKEN.exec(posix.basename(path))?.[0];
  if (!runToken) return undefined;
  const folders = path.split('/').slice(0, -1);
  return { parent: folders.filter((name) => hasSuccessFile || !name.includes('=')).join('/'), runToken };
}

/** Some writers draw a new token for each part. Then no token comes twice, and no part's number either. */
function hasTokenForEachFile(runs: readonly Run[]): boolean {
  if (runs.some(({ parts, startedAt }) => parts.length > 1 || startedAt !== undefined)) return false;
  const names = runs.map(({ parts }) => posix.basename(parts[0]!.path).replace(/-tid-.*/s, ''));
  return new Set(names.map((name) => name.replace(TOKEN, ''))).size === runs.length;
}

/** Whoever sets the gap says that the writes within it belong together. */
function isWithinGivenGap(runs: readonly Run[], { maxPartGap }: Source): boolean {
  const parts = runs.flatMap((run) => run.parts);
  return maxPartGap !== undefined && pausesAmong(parts, maxPartGap).length === 0;
}

/** Where the names do not tell, the parts of an older export give themselves away by their age. */
export function requireNoLeftovers(parts: readonly FolderEntry[], folder: string, source: Source): void {
  const hasToken = (path: string): boolean =>
    !belongTogether(source) && posix.basename(path).search(TOKEN) >= 0;
  const generated = parts.filter(({ path }) => NUMBERED_PART.test(path) || hasToken(path));
  const pause = pausesAmong(generated, source.maxPartGap ?? SOURCE_DEFAULTS.maxPartGap).find(
    ([part, next]) => posix.dirname(part.path) === posix.dirname(next.path),
  );
  if (!pause) return;
  const [part, next] = pause;
  // While an export overwrites its predecessor, old and new parts lie side by side.
  const newest = generated.reduce((latest, { modified }) => Math.max(latest, modified), 0);
  const mayBeOverwriting = Math.max(0, Date.now() - newest) < (source.settle ?? 0) * 1000;
  throw new CohortSyncError(
    mayBeOverwriting ? 'SourceUnavailable' : 'SourceInvalid',
    `${part.name} was written ${Math.round((next.modified - part.modified) / 1000)} s before ${next.path}, so it looks left over from an older export. Empty ${folder} before each export, or raise --max-part-gap.`,
  );
}

/** The last part before each pause of more than so many seconds, and the first after it. */
function pausesAmong(parts: readonly FolderEntry[], seconds: number): [FolderEntry, FolderEntry][] {
  const byAge = parts.toSorted((a, b) => a.modified - b.modified);
  return byAge.flatMap((part, at): [FolderEntry, FolderEntry][] => {
    const next = byAge[at + 1];
    return next && next.modified - part.modified > seconds * 1000 ? [[part, next]] : [];
  });
}
