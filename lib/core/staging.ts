// Versions that are being made: a staged one from a source, a scratch one from a scan or for a dry run, and a
// derived one from another version.

import type { Result } from '../contract/result.js';
import type { Origin } from '../contract/source.js';
import type { Job } from '../contract/steps.js';
import { mayLackUnerased } from '../erasure/rules.js';
import { hasLaterPushes, settlePushes } from '../pushes/rules.js';
import { contentDigestOf } from './content.js';
import { noteSynced } from './health.js';
import { hasWriters, releaseLease } from './leases.js';
import { type CohortRecord, type Draft, type Version } from './record.js';
import { Replan } from './replan.js';
import { readingOf, recordSuccess, resultOf } from './results.js';

export type NewVersionRole = 'staged' | 'scratch' | 'derived';

/** Lists a version before its first write. The one that had its role is doomed (rule 9). */
export function beginVersion(record: Draft, role: NewVersionRole, id: string): void {
  if (role === 'staged' && record.move) throw new Replan();
  record.split = undefined;
  record[role] = id;
  record.versions[id] = role === 'derived' ? { owners: '' } : {};
}

export function saveVersion(record: Draft, id: string, version: Version): void {
  record.versions[id] = version;
}

/** A record that went back in time may list a version as it was before its step ended (rule 14). */
export function isFinished(record: CohortRecord, id: string): boolean {
  const version = record.versions[id];
  return version?.manifest !== undefined && version.resumeAt === undefined;
}

/**
 * Takes a snapshot's position and manifest out of the record. Should the invocation then fail, having written
 * blocks that the manifest does not count, its retry finds no position and begins a new snapshot.
 */
export function takeScanPosition(record: Draft, id: string | undefined): Version | undefined {
  if (hasWriters(record)) throw new Replan();
  if (id === undefined || record.scratch !== id) return undefined;
  const soFar = record.versions[id];
  if (!soFar?.resumeAt) return undefined;
  record.versions[id] = {};
  return soFar;
}

/** Keeps what Ingest read, which is undefined for "not modified". Gives a result if the sync ends here. */
export function finishIngest(
  record: Draft,
  job: Job,
  now: number,
  id: string,
  version: Version | undefined,
): Result | undefined {
  record.split = undefined;
  if (version) saveVersion(record, id, version);
  if (job.action !== 'sync') return undefined;
  if (!version) return endUnchanged(record, job, now);
  if (isOutOfDate(record, job, version.origin))
    return endUnchanged(record, job, now, { reason: 'The source gave an older version than it has before.' });
  if (version.origin?.sequence !== undefined) record.upstream = version.origin;
  const same =
    !record.damage &&
    !mayLackUnerased(record) &&
    contentDigestOf(record, id) === contentDigestOf(record, record.live);
  return same && !hasLaterPushes(record, job) ? endUnchanged(record, job, now, { version }) : undefined;
}

interface Evidence {
  /** What was read, if it has the same members as the live version. */
  readonly version?: Version | undefined;
  /** Why the source was ignored. */
  readonly reason?: string;
}

/** Ends a sync that has nothing to change. */
export function endUnchanged(
  record: Draft,
  job: Job,
  now: number,
  { version, reason }: Evidence = {},
): Result {
  if (record.damage) throw new Replan();
  const live = record.versions[record.live!]!;
  if (version)
    Object.assign(live, { origin: version.origin, written: version.written, sieved: version.sieved });
  if (!reason) settlePushes(record, job.list ?? job.replaces, true);
  noteSynced(record, job, now);

  const contentSize = live.size! - (live.surplus ?? 0);
  const result = resultOf(record, job, 'unchanged', { ...readingOf(version, contentSize), reason });
  recordSuccess(record, job.id, result);
  releaseLease(record, now);
  return result;
}

/** Rule 13. */
function isOutOfDate(
  { upstream, damage, live }: CohortRecord,
  job: Job,
  origin: Origin | undefined,
): boolean {
  if (!live || damage || job.force || origin?.sequence === undefined) return false;
  return origin.source === upstream?.source && origin.sequence < (upstream.sequence ?? 0);
}
