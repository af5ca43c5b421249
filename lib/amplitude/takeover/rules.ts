// The record's part in taking a cohort over from the system that hosts its index, and in handing it back.
// A *stamp* is a `lastModified` under which the host may have a copy of a version.

import type { Damage } from '../../contract/damage.js';
import type { Layout } from '../../contract/layout.js';
import type { Result } from '../../contract/result.js';
import type { Job } from '../../contract/steps.js';
import { ACTIONS } from '../../core/actions.js';
import { noteDamage } from '../../core/damage.js';
import { releaseLease } from '../../core/leases.js';
import type { Draft, Takeover } from '../../core/record.js';
import { liftRejections } from '../../core/rejections.js';
import { recordSuccess, resultOf } from '../../core/results.js';
import { clearHistory } from '../../history/rules.js';

/** The host's index may already be wrong, so every takeover starts as damage and ends with a rebuild. */
export function beginTakeover(record: Draft, { groupType }: Job, layout: Layout, damage: Damage): void {
  // Damage fixes the group type, and a dry run or a release may have left another.
  if (!record.takeover && groupType) record.groupType = groupType;
  record.takeover ??= { layout, stamps: [] };
  noteDamage(record, damage);
  if (!record.live) record.lost = true;
}

/** Notes the version that the host had, if any, once it can load no other. */
export function noteHostVersion(
  record: Draft,
  version: { readonly groupType: string; readonly lastModified: number } | undefined,
): void {
  record.takeover = { ...record.takeover!, pending: undefined, exposed: version !== undefined };
  if (!version) return;
  listStamp(record, version.lastModified);
  if (!record.live && !record.move) record.groupType = version.groupType;
}

/** Chooses the `lastModified` under which the next promotion will publish this version. */
export function reserveStamp(
  record: Draft,
  now: number,
  version: string,
  size: number,
): NonNullable<Takeover['pending']> {
  const takeover = record.takeover!;
  const lastModified = Math.max(
    now,
    ...[record.lastModified ?? 0, ...takeover.stamps].map((stamp) => stamp + 1),
  );
  listStamp(record, lastModified);
  takeover.pending = { version, lastModified, size };
  return takeover.pending;
}

export function dropReservedStamp({ takeover }: Draft): void {
  takeover!.pending = undefined;
}

/** The live version's stamp is dropped from the list while the host does not describe it. */
export function listLiveStamp(record: Draft): void {
  if (record.live) listStamp(record, record.lastModified!);
}

/** More than can be promoted before the first one's copy has expired. */
const RETIRED_KEPT = 128;

export function forgetStamps({ takeover }: Draft, stamps: readonly number[]): void {
  takeover!.stamps = takeover!.stamps.filter((stamp) => !stamps.includes(stamp));
  takeover!.retired = [...(takeover!.retired ?? []), ...stamps].slice(-RETIRED_KEPT);
}

export function setExposed({ takeover }: Draft, exposed: boolean): void {
  takeover!.exposed = exposed || undefined;
}

/** From here on the index is the host's again, and what a shard loses is no longer ours to notice. */
export function handBack(record: Draft, now: number): void {
  record.live = record.previous = record.takeover = record.upstream = undefined;
  record.damage = record.lost = undefined;
  if (record.generation) record.generation.confirmed = 0;
  clearHistory(record);
  liftRejections(record, record.rejected);
  record.paused = { reason: ACTIONS.release.pausing!, at: now };
}

export function endRelease(record: Draft, job: Job, now: number, wasOurs: boolean, size: number): Result {
  const result = resultOf(record, job, wasOurs ? 'released' : 'unchanged', { size, paused: undefined });
  recordSuccess(record, job.id, result);
  releaseLease(record, now);
  return result;
}

function listStamp({ takeover }: Draft, lastModified: number): void {
  if (!takeover!.stamps.includes(lastModified)) takeover!.stamps.push(lastModified);
}
