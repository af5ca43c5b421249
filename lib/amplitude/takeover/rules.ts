// The record's part in taking a cohort over from the system that hosts its index, and in handing it back.

import type { Damage } from '../../contract/damage.js';
import type { Layout } from '../../contract/layout.js';
import type { Result } from '../../contract/result.js';
import type { Job } from '../../contract/steps.js';
import { ACTIONS } from '../../core/actions.js';
import { noteDamage } from '../../core/damage.js';
import { releaseLease } from '../../core/leases.js';
import type { Draft } from '../../core/record.js';
import { recordSuccess, resultOf } from '../../core/results.js';
import { clearHistory } from '../../history/rules.js';
import type { Takeover } from './state.js';
import { takeoverOf, takeoverPart } from './state.js';

/** The host's index may already be wrong, so every takeover starts as damage and ends with a rebuild. */
export function beginTakeover(record: Draft, { groupType }: Job, layout: Layout, damage: Damage): void {
  // Damage fixes the group type, and a dry run or a release may have left another.
  if (!record.layout && groupType) record.groupType = groupType;
  record.layout ??= layout;
  noteDamage(record, damage);
  if (!record.live) record.lost = true;
}

/** Notes the version that the host had, if any, once it can load no other. */
export function noteHostVersion(
  record: Draft,
  version: { readonly groupType: string; readonly lastModified: number } | undefined,
): void {
  revise(record, { pending: undefined, exposed: version !== undefined });
  if (!version) return;
  listCopy(record, version.lastModified);
  if (!record.live && !record.move) record.groupType = version.groupType;
}

/** More than can be promoted before the first one's copy has expired. */
const RETIRED_KEPT = 128;

export function setExposed(record: Draft, exposed: boolean): void {
  revise(record, { exposed: exposed || undefined });
}

/** From here on the index is the host's again, and what a shard loses is no longer ours to notice. */
export function handBack(record: Draft, now: number): void {
  record.live = record.previous = record.hold = record.layout = record.upstream = undefined;
  takeoverPart.set(record, undefined);
  record.damage = record.lost = record.returning = undefined;
  record.lastWhole = { version: (record.lastModified ?? 0) + 1, isEmpty: true };
  if (record.generation) record.generation.confirmed = 0;
  clearHistory(record);
  record.rejected = [];
  record.paused = { reason: ACTIONS.release.pausing!, at: now };
}

export function endRelease(record: Draft, job: Job, now: number, wasOurs: boolean, size: number): Result {
  const result = resultOf(record, job, wasOurs ? 'released' : 'unchanged', { size, paused: undefined });
  recordSuccess(record, job.id, result);
  releaseLease(record, now);
  return result;
}

/** Chooses the `lastModified` under which the next promotion will publish this version. */
export function reserveCopy(
  record: Draft,
  now: number,
  version: string,
  size: number,
): NonNullable<Takeover['pending']> {
  const used = [record.lastModified ?? 0, ...takeoverOf(record).copies];
  const pending = { version, lastModified: Math.max(now, Math.max(...used) + 1), size };
  listCopy(record, pending.lastModified);
  revise(record, { pending });
  return pending;
}

export function dropReservedCopy(record: Draft): void {
  revise(record, { pending: undefined });
}

/** The live version's copy is dropped from the list while the proxy does not describe it. */
export function listLiveCopy(record: Draft): void {
  if (record.live) listCopy(record, record.lastModified!);
}

export function retireCopies(record: Draft, unused: readonly number[]): void {
  const { copies, retired = [] } = takeoverOf(record);
  revise(record, {
    copies: copies.filter((copy) => !unused.includes(copy)),
    retired: [...retired, ...unused].slice(-RETIRED_KEPT),
  });
}

function listCopy(record: Draft, lastModified: number): void {
  revise(record, { copies: [...new Set([...takeoverOf(record).copies, lastModified])] });
}

function revise(record: Draft, change: Partial<Takeover>): void {
  takeoverPart.set(record, { ...takeoverOf(record), ...change });
}
