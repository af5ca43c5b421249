// What holds for every record that is written, whichever change made it.

import { ACTIONS } from './actions.js';
import { type CohortRecord, type Draft, newRecord } from './record.js';
import { bucketsNamedBy, isDerived } from './sharing.js';

/** The fields of a new record, and those that a read-only request adds. A record with any other is worth keeping. */
const PROVISIONAL_FIELDS = new Set([
  ...Object.keys(newRecord('', '')),
  'lease',
  'scratch',
  'split',
  'attachments',
]);

/** Dooms every version that has lost its last pointer, so no change can leak one (rules 4 and 9). */
export function doomUnreferenced(record: Draft): void {
  const referenced = pointersOf(record);
  const all = Object.entries(record.versions);
  const dropped = all.filter(([id]) => !referenced.includes(id));
  if (dropped.length === 0) return;

  const anyShares = all.some(([, version]) => isDerived(version));
  const kept = anyShares ? all.filter(([id]) => referenced.includes(id)) : [];
  const needed = new Set(kept.flatMap(([id, version]) => bucketsNamedBy(id, version)));
  for (const [id, version] of dropped) {
    delete record.versions[id];
    const buckets = anyShares ? bucketsNamedBy(id, version) : [];
    const spare = buckets.filter((bucket) => !needed.has(bucket));
    if (!isDerived(version) && spare.length === buckets.length) record.doomed.push(id);
    else if (spare.length > 0)
      record.doomedBuckets = [...new Set([...(record.doomedBuckets ?? []), ...spare])];
  }
}

/** Takes versions and buckets off the doomed lists, once a sweep has unlinked their keys. */
export function forgetDoomed(record: Draft, swept: Pick<CohortRecord, 'doomed' | 'doomedBuckets'>): void {
  record.doomed = record.doomed.filter((version) => !swept.doomed.includes(version));
  const left = record.doomedBuckets?.filter((bucket) => !swept.doomedBuckets?.includes(bucket));
  record.doomedBuckets = left?.length ? left : undefined;
}

/** A record that breaks one of these comes from a bug, and must not be stored. */
export function assertInvariants(record: CohortRecord): void {
  const { versions, doomed, lease, staged, scratch, move, generation } = record;
  const invariants = {
    'every pointer names a listed version': pointersOf(record).every((id) => Object.hasOwn(versions, id)),
    'no listed version is doomed': !doomed.some((id) => Object.hasOwn(versions, id)),
    'a half-made version belongs to the lease':
      lease !== undefined || (!staged && !scratch && !record.split && !record.derived),
    'nothing is staged during a move': !staged || !move,
    'only an issued generation is confirmed': !generation || generation.confirmed <= generation.issued,
  };
  const broken = Object.entries(invariants).find(([, holds]) => !holds);
  if (broken) throw new Error(`A change to a record would break the invariant that ${broken[0]}.`);
}

/** Only read-only requests have met this cohort, so its record is there just to hold their lease. */
export function isProvisional(record: CohortRecord): boolean {
  const { newest, lease, waiters } = record;
  const hasMore = Object.entries(record).some(
    ([name, value]) => value !== undefined && !PROVISIONAL_FIELDS.has(name),
  );
  const requests = [newest.manual, newest.automatic, lease, ...waiters];
  return !hasMore && requests.every((ticket) => !ticket || ACTIONS[ticket.action].readOnly);
}

/** A provisional record that nobody needs any more. It is removed, so a dry run leaves nothing. */
export function isSpent(record: CohortRecord): boolean {
  return isProvisional(record) && !record.lease && record.waiters.length + record.doomed.length === 0;
}

function pointersOf(record: CohortRecord): string[] {
  const { live, previous, hold, staged, scratch, derived, move, split } = record;
  const shares = split?.shares.map(({ version }) => version) ?? [];
  return [
    live,
    previous?.version,
    hold?.version,
    staged,
    scratch,
    derived,
    move?.from,
    move?.to,
    split?.id,
    ...shares,
  ].filter((id) => id !== undefined);
}
