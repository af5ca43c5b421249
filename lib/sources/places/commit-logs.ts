// Databricks leaves the parts of failed and replaced writes in place, and logs beside them which parts count.
import { posix } from 'node:path';
import * as z from 'zod';
import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError } from '../../contract/errors.js';
import { REQUESTS_AT_ONCE } from '../limits.js';
import { type FolderEntry, parsedJson } from './folder.js';

const LOG = /(?:^|\/)_(started|committed)_(\d+)$/;
const PART = /-tid-(\d+)-[^/]*$/;
const commitSchema = z.object({ added: z.array(z.string()), removed: z.array(z.string()) });

export interface Committed {
  /** Without those that a write has removed, or has not committed. */
  readonly parts: readonly FolderEntry[];
  /** The paths that a commit has added. */
  readonly logged: ReadonlySet<string>;
}

export async function committedParts(
  parts: readonly FolderEntry[],
  entries: readonly FolderEntry[],
): Promise<Committed> {
  const logs = entries.flatMap((entry) => {
    const [, kind, write] = LOG.exec(entry.path) ?? [];
    return write ? [{ entry, kind, write, key: writeIn(entry.path, write) }] : [];
  });
  if (logs.length === 0) return { parts, logged: new Set() };

  const commitLogs = logs.filter(({ kind }) => kind === 'committed');
  const commits = await mapAtOnce(commitLogs, REQUESTS_AT_ONCE, ({ entry }) => readCommit(entry));
  const logged = new Set(commits.flatMap(({ added }) => added));
  const removed = new Set(commits.flatMap((commit) => commit.removed));
  const known = new Set(logs.map(({ key }) => key));
  const kept = parts.filter(({ path }) => {
    const write = PART.exec(path)?.[1];
    // A vacuum deletes old logs, so a part of a write that has none still counts.
    return !removed.has(path) && (logged.has(path) || !write || !known.has(writeIn(path, write)));
  });

  // A write commits its partitions one by one.
  const committedHere = new Set(commitLogs.map(({ key }) => key));
  const committedSomewhere = new Set(commitLogs.map(({ write }) => write));
  const isAllThereIs = commits.length + kept.length === 0;
  const open = logs.find(
    ({ key, write }) => !committedHere.has(key) && (isAllThereIs || committedSomewhere.has(write)),
  );
  if (open) {
    const message = `${open.entry.name} marks a write that has not been committed. Try again when it is complete.`;
    throw new CohortSyncError('SourceUnavailable', message);
  }

  const present = new Set(kept.map(({ path }) => path));
  for (const { log, added } of commits) {
    const missing = added.find((path) => !present.has(path) && !removed.has(path));
    // People rename the only part of a write, and leave its log behind.
    if (missing && (kept.length === 0 || added.some((path) => present.has(path)))) {
      const message = `${log.name} names ${posix.basename(missing)}, which does not exist. Copy or export it again.`;
      throw new CohortSyncError('SourceUnreadable', message);
    }
  }
  return { parts: kept, logged };
}

/** A write has a log in each folder that it writes to. */
function writeIn(path: string, write: string): string {
  return `${posix.dirname(path)}/${write}`;
}

async function readCommit(
  log: FolderEntry,
): Promise<{ log: FolderEntry; added: string[]; removed: string[] }> {
  const commit = await parsedJson(log, commitSchema);
  if (!commit) {
    const message = `${log.name} is not a Databricks commit, which is JSON with added and removed. Export it again.`;
    throw new CohortSyncError('SourceInvalid', message);
  }
  const pathOf = (name: string): string => posix.join(posix.dirname(log.path), name);
  return { log, added: commit.added.map(pathOf), removed: commit.removed.map(pathOf) };
}
