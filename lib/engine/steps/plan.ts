import { describeDamage } from '../../contract/damage.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Job, Run } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { type Turn, takeTurn } from '../../core/admission.js';
import { lacksGeneration } from '../../core/generation.js';
import { isProvisional } from '../../core/invariants.js';
import { hasWriters } from '../../core/leases.js';
import { anyState } from '../../core/preconditions.js';
import type { CohortRecord } from '../../core/record.js';
import { describeWait, secondsToNextLook, type Wait, waitForLease, waitForPlace } from '../../core/waits.js';
import { observeErasures } from '../../erasure/input.js';
import { readListHead } from '../../erasure/list.js';
import { observePins } from '../../pins/input.js';
import { observeInbox } from '../../pushes/edits.js';
import { readInbox } from '../../pushes/inbox/inbox.js';
import { leavePlace } from '../../store/queue.js';
import { type Update, updateRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import type { Store } from '../../store/store.js';
import { checkForLoss, firstRecord } from '../checks/loss.js';
import { warnOfEviction } from '../checks/memory.js';
import { fingerprintUndone } from '../checks/rejected.js';
import { checkRollbackTarget } from '../checks/rollback-target.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { type Decision, decideNextStep } from '../decide.js';
import { resetLossDetection, sealShards } from '../moving/generations.js';
import { seekPlace } from '../place.js';
import { asAsked, standIn } from '../reconcile.js';
import { reportDamage, reportResult } from '../report.js';
import { applyMove, done, goTo } from '../run.js';
import { sweep } from '../sweep.js';

/** A rebuild after finishing an earlier move takes three. Many more mean that something keeps breaking. */
const MAX_ROUNDS = 8;

/**
 * Works out from the record what this request should do next. Every other step comes back here when
 * the record is not as it expected, which is what makes any replay safe.
 */
export async function plan(given: Run, context: StepContext): Promise<Run> {
  const { store } = context;
  const run = { ...given, job: await withItsStart(store, asAsked(given.job)) };
  const { job } = run;
  const startedAt = performance.now();
  for (;;) {
    const { record, now, value: turn } = await admit(job, context);
    const wait = (cause: Wait, waitSeconds = secondsToNextLook(job, now, cause.until)): Run => {
      const waitingFor = describeWait(cause);
      context.report({ phase: 'queued', done: 0, waitingFor });
      return goTo(run, 'Wait', { waitSeconds, waitingFor, looks: (run.looks ?? 0) + 1 });
    };

    if (turn.kind !== 'go') {
      await leavePlace(store, job.id);
      if (turn.kind === 'wait') return wait(waitForLease(record));
      await sweep(store, record);
      return done(run, turn.result);
    }
    const standing = await seekPlace(run, context, now, performance.now() - startedAt);
    if (standing.kind === 'sleep') return wait(waitForPlace(job), standing.seconds);
    if (standing.kind === 'placed') return handOutWork(run, context, record, wait);
  }
}

/** A sync replaces what had been pushed when it first looked, however long it then waits. */
async function withItsStart(store: Store, job: Job): Promise<Job> {
  if (job.action !== 'sync' || job.replaces !== undefined) return job;
  return { ...job, replaces: (await readInbox(store, job.cohort)).revision };
}

async function handOutWork(
  run: Run,
  context: StepContext,
  record: CohortRecord,
  wait: (cause: Wait) => Run,
): Promise<Run> {
  const { job } = run;
  if (run.rounds >= MAX_ROUNDS) throw tooManyRounds(record);

  const planned = await withLease(context, job, 'planning', async (lease) => {
    const { decision, job: acting } = await decide(lease);
    if (decision.next === 'Wait') return wait(decision.wait);
    if (decision.next === 'Done') return done(run, decision.result);
    if (decision.next === 'Release')
      return done(run, reportResult(context, await context.indexHost.release(lease)));
    if (run.rounds === 0) await warnOfEviction(context);
    const nextRound = { ...run, job: acting, rounds: run.rounds + 1 };
    return decision.next === 'Diff' ? applyMove(nextRound, decision.move) : goTo(nextRound, decision.next);
  });
  return planned ?? wait({ what: 'its turn' });
}

async function admit(job: Job, { store, indexHost }: StepContext): Promise<Update<Turn>> {
  const assertInReach = job.action === 'rollback' ? await checkRollbackTarget(store, job) : anyState;
  const assertHostAdmits = await indexHost.admission(store, job);
  const assertAdmitted = (record: CohortRecord): void => {
    assertHostAdmits(record);
    assertInReach(record, job);
  };
  const update = await updateRecord(
    store,
    job.cohort,
    (record, now) => takeTurn(record, job, now, assertAdmitted),
    (now) => firstRecord(store, job, now),
  );
  if (!isProvisional(update.record)) await store.redis.call(registration(store, job.cohort));
  return update;
}

async function decide(lease: CohortLease): Promise<{ decision: Decision; job: Job }> {
  await inspect(lease);
  const what = await lease.context.indexHost.prepare(lease);
  if (what) return { decision: { next: 'Wait', wait: { what } }, job: lease.job };
  const { value } = await lease.update((record, now) => {
    const job = standIn(record, lease.job);
    return { decision: decideNextStep(record, job, now), job };
  });
  return value;
}

/** Looks for what Redis has lost, and makes sure that a later loss will show. */
async function inspect(lease: CohortLease): Promise<void> {
  const { job } = lease;
  const rollsBack = job.action === 'rollback';
  const record = await checkForLoss(lease, ({ live, move, previous }) => [
    live,
    move?.from,
    move?.to,
    rollsBack ? previous?.version : undefined,
  ]);
  if (!isReadOnly(job)) {
    await observePins(lease, record);
    await observeInbox(lease, record);
    await observeErasures(lease, record, await readListHead(lease.store));
  }
  // Such a move is about to be dropped, and its version with it.
  if (rollsBack && record.move && (record.damage || record.move.rebuild))
    await fingerprintUndone(lease, record);
  if (record.damage) return reportDamage(lease.context, job.cohort, record.damage);

  // A delete may have removed its markers already. Undoing it adds every member again.
  const undoesDelete = rollsBack && record.live && record.move && !record.move.to;
  if (undoesDelete && !hasWriters(record)) await resetLossDetection(lease);
  else if (lacksGeneration(record) && !isReadOnly(job)) await sealShards(lease);
}

function tooManyRounds({ cohort, damage }: CohortRecord): CohortSyncError {
  const cause = damage ? `, because ${describeDamage(damage)}` : '';
  return new CohortSyncError(
    'DataDamaged',
    `Work on cohort ${quoted(cohort)} started over ${MAX_ROUNDS} times${cause}. ` +
      'Check that Redis is not evicting keys or losing shards and that the lease is not too short, then run it again.',
  );
}
