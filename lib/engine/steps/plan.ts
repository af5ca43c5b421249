import { describeDamage } from '../../contract/damage.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Job, Run } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { type Turn, takeTurn } from '../../core/admission.js';
import { lacksGeneration } from '../../core/generation.js';
import { endTypeChange } from '../../core/group-type.js';
import { isProvisional } from '../../core/invariants.js';
import { hasWriters } from '../../core/leases.js';
import { anyState } from '../../core/preconditions.js';
import type { CohortRecord } from '../../core/record.js';
import { describeWait, secondsToNextLook, type Wait, waitForLease, waitForPlace } from '../../core/waits.js';
import { recordIfLost } from '../../store/losses.js';
import { leavePlace } from '../../store/queue.js';
import type { Change } from '../../store/record-store.js';
import { type Update, updateRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import { confirmReplicated } from '../../store/store.js';
import { checkForLoss } from '../checks/loss.js';
import { warnOfEviction } from '../checks/memory.js';
import { fingerprintUndone } from '../checks/rejected.js';
import { checkRollbackTarget } from '../checks/rollback-target.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { type Decision, decideNextStep } from '../decide.js';
import { INPUTS } from '../features.js';
import { forgetInputs, hasOutdatedVersion, observeInputs, removeInputs } from '../inputs.js';
import { resetLossDetection, sealShards } from '../moving/generations.js';
import { asWriter } from '../moving/writer-lease.js';
import { seekPlace } from '../place.js';
import { reportDamage, reportResult } from '../report.js';
import type { PlanTask } from '../request.js';
import { defineJob, recordOfNewCohort } from '../request.js';
import { applyMove, done, goTo } from '../run.js';
import { sweep } from '../sweep.js';
import { awaitsReturn, noteStanding, withVault } from '../vaulting.js';

/** A rebuild after finishing an earlier move takes three. Many more mean that something keeps breaking. */
const MAX_ROUNDS = 8;

/**
 * Works out from the record what this request should do next. Every other step comes back here when
 * the record is not as it expected, which is what makes any replay safe.
 */
export function plan(task: PlanTask, context: StepContext): Promise<Run> {
  return withVault(task, context, () => takeTurns(task, context));
}

async function takeTurns(task: PlanTask, context: StepContext): Promise<Run> {
  const { store } = context;
  const { job, redefine } = await defineJob(store, task);
  const run = goTo({ ...task, job }, 'Plan');
  const waitAt =
    (now: number) =>
    (cause: Wait, waitSeconds = secondsToNextLook(job, now, cause.until)): Run => {
      const waitingFor = describeWait(cause);
      context.report({ phase: 'queued', done: 0, waitingFor });
      return goTo(run, 'Wait', { waitSeconds, waitingFor, looks: (run.looks ?? 0) + 1 });
    };
  if (await awaitsReturn(store, job))
    return waitAt(Date.now())({ what: 'its members to come back from the vault' });

  const startedAt = performance.now();
  for (;;) {
    const { record, now, value: turn } = await admit(job, context, redefine);
    const wait = waitAt(now);

    if (turn.kind !== 'go') {
      await leavePlace(store, job.id);
      if (turn.kind === 'wait') return wait(waitForLease(record));
      await sweep(store, record);
      return done(run, turn.result);
    }
    const placing = await seekPlace(run, context, now, performance.now() - startedAt);
    if (placing.kind === 'sleep') return wait(waitForPlace(job), placing.seconds);
    if (placing.kind === 'placed') return handOutWork(run, context, record, wait);
  }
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
    const decision = await decide(lease);
    if (decision.next === 'Wait') return wait(decision.wait);
    if (decision.next === 'Done') return done(run, decision.result);
    if (decision.next === 'Release')
      return done(run, reportResult(context, await context.indexHost.release(lease)));
    if (run.rounds === 0) await warnOfEviction(context);
    const content = decision.next === 'Ingest' ? decision.content : job.content;
    const nextRound = { ...run, job: { ...job, content }, rounds: run.rounds + 1 };
    return decision.next === 'Diff' ? applyMove(nextRound, decision.move) : goTo(nextRound, decision.next);
  });
  return planned ?? wait({ what: 'its turn' });
}

async function admit(
  job: Job,
  { store, indexHost }: StepContext,
  redefine: Change<void>,
): Promise<Update<Turn>> {
  const assertInReach = job.action === 'rollback' ? await checkRollbackTarget(store, job) : anyState;
  const assertHostAdmits = await indexHost.admission(store, job);
  const assertAdmitted = (record: CohortRecord): void => {
    assertHostAdmits(record);
    assertInReach(record, job);
  };
  const update = await updateRecord(
    store,
    job.cohort,
    (record, now) => {
      // The definition is updated even if a pause is about to end this sync.
      redefine(record, now);
      return takeTurn(record, job, now, { assertAdmitted, isOutdated: hasOutdatedVersion });
    },
    async (now) => (await recordIfLost(store, job, now)) ?? recordOfNewCohort(job),
  );
  if (!isProvisional(update.record)) await store.redis.call(registration(store, job.cohort));
  await noteStanding(store, update);
  return update;
}

async function decide(lease: CohortLease): Promise<Exclude<Decision, { next: 'ChangeType' }>> {
  const { store, job } = lease;
  await inspect(lease);
  const what = await lease.context.indexHost.prepare(lease);
  if (what) return { next: 'Wait', wait: { what } };
  const { value: decision } = await lease.update((record, now) => decideNextStep(record, job, now));
  if (decision.next !== 'ChangeType') return decision;

  // As a writer, so that a late invocation of this step cannot remove ids of the new type.
  await asWriter(lease, () => removeInputs(store, job.cohort));
  await confirmReplicated(store);
  await lease.update((record) => {
    forgetInputs(record);
    endTypeChange(record, job.groupType!);
  });
  return decide(lease);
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
  if (job.action === 'reconcile' && !job.keepContent)
    for (const { edits } of INPUTS) await edits?.takeUp(lease.store, record);
  if (!isReadOnly(job)) await observeInputs(lease, record);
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
