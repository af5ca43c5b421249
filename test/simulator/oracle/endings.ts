// Whether an operation had a reason to end as it did.
import { countOf } from '../people.js';
import { CohortSyncError, type Result } from '../product.js';
import { show } from './bounds.js';
import type { Cohort } from './cohort.js';
import type { Operation } from './operation.js';
import type { Oracle } from './oracle.js';
import { demand } from './violation.js';

/** An operation that has no result, such as a pause, ends with an empty one. */
export type Ending = Partial<Result> | Error | 'killed';

/** What the product says of a Redis that has gone back to before its vault was started. */
export const STRANGER = 'has cohorts and names no vault';

export function judgeEnding(
  oracle: Oracle,
  cohort: Cohort,
  operation: Operation,
  ending: Partial<Result> | Error,
): void {
  const isJustified =
    ending instanceof Error
      ? mayFail(oracle, cohort, operation, ending)
      : operation.met.damage || mayEndAs(cohort, operation, ending);
  demand(isJustified, 'outcome', () => {
    const said = ending instanceof Error ? `${ending.name}: ${ending.message}` : JSON.stringify(ending);
    return `${operation.step.do} ${show(operation.people)} of ${cohort.name} had no reason to end with ${said}`;
  });
  if (ending instanceof Error) operation.isGroundless = isGroundless(oracle, cohort, operation, ending);
  else noteRejections(oracle, cohort, operation, ending);
  // Each is judged again, as the request that displaced it may only now have been refused.
  for (const loser of cohort.operations.filter(({ isOutranked }) => isOutranked)) {
    const hasRival = cohort.operations.some((other) => mayOutrank(other, loser));
    demand(
      hasRival,
      'order',
      () => `A ${loser.step.do} of ${cohort.name} is superseded, and no newer valid request outranks it.`,
    );
  }
}

function mayFail(
  { faults, hasHadKeeper, vault }: Oracle,
  cohort: Cohort,
  operation: Operation,
  error: Error,
): boolean {
  const { met, step, to } = operation;
  const mayHaveNoPrevious = (): boolean =>
    !cohort.content.ranAlone(operation) ||
    cohort.content.contentsOf(operation).includes(undefined) ||
    wasGiven(cohort, 'keepPrevious');
  // Only the redrive of a held sync throws this, as the client makes a result of it.
  if (error.name === 'VersionHeld') return met.damage || mayBeHeld(cohort, operation);
  if (!(error instanceof CohortSyncError)) return false;
  switch (error.name) {
    case 'RedisUnavailable':
    case 'Interrupted':
      return faults.size > 0;
    case 'NotKept':
    case 'VaultUnavailable':
      // A decision is kept with the members that it was made on, and a loss may have taken some of those.
      if (met.damage && [STRANGER, 'is incomplete'].some((cause) => error.message.includes(cause)))
        return true;
      return faults.has('away') || Boolean(step.remote);
    case 'RedisOutOfMemory':
      return faults.has('full');
    case 'DataDamaged':
      // A vault's start that was cut short looks like a loss, to whoever cannot or may not finish it.
      if (vault && (faults.has('away') || (faults.size > 0 && operation.is('verify'))))
        if (
          hasHadKeeper ||
          (vault === 'default'
            ? cohort.operations.some((other) => other !== operation && mayLeaveMove(other))
            : cohort.content.mayLackVersion)
        )
          return true;
      return faults.has('rewind') && (step.do !== 'sync' || met.damage);
    case 'HistoryTooShort':
      return to !== undefined;
    case 'WrongState':
      if (operation.is('erase', 'unerase')) return faults.size > 0;
      if (operation.mayBeRefused || met.damage || (faults.has('rewind') && step.do !== 'sync')) return true;
      if (operation.is('verify', 'dry-run') && cohort.operations.some((other) => other.is('repair')))
        return true;
      if (operation.is('rollback')) return met.noVersion || (to === undefined && mayHaveNoPrevious());
      return met.noVersion && !operation.is('sync', 'gc', 'dry-run');
    default:
      return false;
  }
}

function mayEndAs(cohort: Cohort, operation: Operation, { outcome, size }: Partial<Result>): boolean {
  const { met, step, people, isRedrive } = operation;
  if (outcome === undefined) return true;
  if (operation.is('dry-run')) return outcome === 'planned' && (met.erasure || size === countOf(people));
  if (operation.is('verify')) return outcome === 'unchanged' || cohort.operations.some(mayLeaveMove);
  if (outcome === 'held') return operation.is('sync') && mayBeHeld(cohort, operation);
  if (outcome === 'superseded') {
    if (met.pause && (step.automatic || operation.is('push'))) return true;
    operation.isOutranked = true;
    return operation.replacesContent;
  }
  if (isRedrive || !operation.is('sync')) return outcome === 'promoted' || outcome === 'unchanged';
  if (step.automatic && !met.noPause) return false;
  const isReleased = step.force || operation.accept || outcome === 'unchanged';
  return (
    Boolean(isReleased) ||
    (people !== 0 && !(met.rejection && !met.erasure)) ||
    !cohort.content.ranAlone(operation)
  );
}

function mayBeHeld(cohort: Cohort, { step, people, met, accept }: Operation): boolean {
  if (step.force) return false;
  const mayBeRejected = cohort.operations.some((other) => other.is('rollback'));
  return (
    people === 0 || mayBeRejected || Boolean(step.settings?.brakeMinimum) || (met.erasure && Boolean(accept))
  );
}

/** Rule 11: an automatic request replaces a manual one only if that is a redrive. */
function mayOutrank(other: Operation, operation: Operation): boolean {
  const isNewer =
    other !== operation &&
    other.replacesContent &&
    !other.isGroundless &&
    other.requested > originOf(operation);
  return isNewer && (!other.step.automatic || Boolean(operation.step.automatic) || operation.isRedrive);
}

/** Rule 15. Only a delete, a loss or a setting takes away a previous version that a rollback was admitted for. */
function isGroundless({ faults }: Oracle, cohort: Cohort, operation: Operation, { name }: Error): boolean {
  const mayHaveLostGrounds =
    faults.has('rewind') || wasGiven(cohort, 'keepPrevious') || operation.met.noVersion;
  return operation.is('rollback') && name === 'WrongState' && !mayHaveLostGrounds;
}

function originOf({ isRedrive, start }: Operation): number {
  return isRedrive ? 0 : start;
}

/** A verify compares the index with the live version, from which an unfinished move has taken it away. */
function mayLeaveMove(operation: Operation): boolean {
  return !operation.succeeded && !operation.is('verify', 'dry-run', 'pause');
}

function wasGiven({ operations }: Cohort, setting: string): boolean {
  return operations.some(({ step }) => step.settings?.[setting] !== undefined);
}

/** Rule 12: a rollback rejects the exports that it undid, until one is live again. */
function noteRejections(
  { everErased }: Oracle,
  cohort: Cohort,
  operation: Operation,
  result: Partial<Result>,
): void {
  const { content, rejected } = cohort;
  if (result.outcome !== 'promoted' || operation.met.damage || everErased || !content.ranAlone(operation))
    return;
  if (operation.is('sync')) content.live.exported = operation.people;
  if (!operation.is('rollback')) return;

  const before = content.versions.slice(0, -1);
  const target = before.findIndex(({ number }) => number === operation.to);
  const undone = operation.to === undefined ? before.slice(-1) : before.slice(target + 1);
  for (const { exported } of undone) if (exported !== undefined) rejected.add(exported);
  cohort.liftRejections();
}
