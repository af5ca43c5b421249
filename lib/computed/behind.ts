// Which computed cohorts should follow their inputs now. It is worked out from the records alone, so a crash
// loses nothing.

import type { Damage } from '../contract/damage.js';
import { inputsOf } from '../contract/formula.js';
import { formulaOf } from '../core/content.js';
import { noteDamage } from '../core/damage.js';
import { reclaimLapsedLease } from '../core/leases.js';
import type { CohortRecord } from '../core/record.js';
import type { Store } from '../store/store.js';
import { Ancestry, allInputsOf } from './ancestry.js';
import { downstreamOf, readLinks } from './links.js';
import { computedPart, noteSighting, waitingFormula } from './rules.js';
import type { Behind, BehindCall } from './schema.js';

/** How long a cohort rests after it has failed to follow, unless a person is waiting. */
const REST_MS = 30_000;

export async function findBehind(
  store: Store,
  { of, except = [] }: Omit<BehindCall, 'operation'>,
): Promise<Behind> {
  const links = await readLinks(store);
  const cohorts = [...downstreamOf(links, of ?? links.map(([, dependant]) => dependant))];
  const others = cohorts.filter((cohort) => !except.includes(cohort));
  const { due, problems } = await judge(store, others, { isAwaited: of !== undefined });
  return { due, problems };
}

/** `behind` also has those whose turn has not come. A caller that awaits them is given busy and resting ones too. */
export async function judge(
  store: Store,
  cohorts: readonly string[],
  { isAwaited }: { isAwaited: boolean },
): Promise<Behind & { behind: string[] }> {
  const ancestry = await Ancestry.read(store, cohorts);
  const records = cohorts.flatMap((cohort) => sighted(ancestry, cohort) ?? []);
  const followedAt = ({ cohort }: CohortRecord): number =>
    computedPart.of(ancestry.record(cohort)!)?.followedAt ?? 0;

  const behind = records.filter(isBehind);
  const ready = behind.filter((record) => isAwaited || !isResting(record, ancestry.now));
  // Inputs go first, as a dependant would otherwise have to work them out too. Under a steady stream of changes,
  // they take turns.
  const awaitsInput = (record: CohortRecord): boolean => {
    const upstream = new Set(
      computedPart.of(record)!.sighting.awaitedObstacle ? inputsOf(formulaOf(record)) : allInputsOf(record),
    );
    for (const input of upstream) for (const further of ancestry.inputsOf(input)) upstream.add(further);
    return ready.some(
      (other) =>
        other !== record &&
        upstream.has(other.cohort) &&
        (isAwaited || followedAt(other) <= followedAt(record)),
    );
  };
  const due = ready.filter((record) => (isAwaited || !isBusy(record)) && !awaitsInput(record));
  const problems = records.flatMap((record) => {
    const obstacle = ancestry.anyObstacleTo(record);
    return obstacle && !obstacle.isPassing ? [obstacle.message] : [];
  });
  return { due: due.map(({ cohort }) => cohort), behind: behind.map(({ cohort }) => cohort), problems };
}

/** A copy of a computed cohort's record, which knows what its next request would find. */
function sighted(ancestry: Ancestry, cohort: string): CohortRecord | undefined {
  const record = structuredClone(ancestry.record(cohort));
  if (!record || record.paused || allInputsOf(record).length === 0) return undefined;
  const damage = ancestry.damage(cohort);
  if (damage) noteDamage(record, damage as Damage);
  reclaimLapsedLease(record, ancestry.now);
  noteSighting(record, ancestry.now, ancestry.sightingFor(record));
  return record;
}

/** Work that is under way, or has failed, may have read inputs that have since gone back to what the live version has. */
function isBehind(record: CohortRecord): boolean {
  const waiting = waitingFormula(record);
  if (waiting) return waiting.kind !== 'blocked';
  return (
    record.move !== undefined || [record.lease, record.lastError].some((each) => each?.action === 'reconcile')
  );
}

function isBusy({ lease, waiters }: CohortRecord): boolean {
  return lease !== undefined || waiters.length > 0;
}

function isResting({ lastError }: CohortRecord, now: number): boolean {
  return (
    lastError?.action === 'reconcile' &&
    lastError.name !== 'Interrupted' &&
    Math.abs(now - lastError.at) < REST_MS
  );
}
