import type { Result } from '../../contract/result.js';
import { bringsExport, type Run } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { contentOf } from '../../core/content.js';
import { noteDrift } from '../../core/health.js';
import { releaseLease } from '../../core/leases.js';
import { commitMove } from '../../core/moves.js';
import { type CohortRecord, storedVersion, versionOf } from '../../core/record.js';
import { liftRejections } from '../../core/rejections.js';
import { endUnchanged, isFinished } from '../../core/staging.js';
import { targetOf } from '../../core/targets.js';
import { undoSince } from '../../history/undo.js';
import { observePins } from '../../pins/input.js';
import { observeInbox, pushedEdit } from '../../pushes/edits.js';
import { hasLaterPushes, pushesFor } from '../../pushes/rules.js';
import { fixScheme } from '../../schemes/loading.js';
import { adoptScheme, schemeOfVersions } from '../../schemes/rules.js';
import type { Versions } from '../../store/compare.js';
import { MemberIndex } from '../../store/member-index.js';
import type { Change } from '../../store/record-store.js';
import { Brake, VersionHeld } from '../checks/brake.js';
import { estimateDiff, sizeAfter } from '../checks/estimate.js';
import { checkForLoss } from '../checks/loss.js';
import { assertMemoryForIndex } from '../checks/memory.js';
import { findRejections } from '../checks/rejected.js';
import { assertWithinMaxSize, mayBeTooLarge } from '../checks/size.js';
import { heldResult, readOnlyResult, type Verdict } from '../checks/verdict.js';
import { type CohortLease, withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { derivesTarget } from '../decide.js';
import { type Derived, derive } from '../derive.js';
import { erasePrevious } from '../erase-previous.js';
import { resetLossDetection, sealShards } from '../moving/generations.js';
import { makePermanent } from '../new-version.js';
import { appliesEdits, endIdleEdit } from '../reconcile.js';
import { reportResult } from '../report.js';
import { applyMove, done, goTo } from '../run.js';
import { sweep } from '../sweep.js';

/** Judges what a move would do, and records the move. A read-only request ends here, with the figures. */
export async function commit(run: Run, context: StepContext): Promise<Run> {
  const { job } = run;
  const next = await withLease(context, job, 'checking', async (lease) => {
    lease.require((record) => ownsItsVersions(record, run));
    const record = await lease.renew();
    return bringsExport(job) || job.adopts
      ? commitExport(lease, run, record)
      : commitStored(lease, run, record);
  });
  return next ?? goTo(run, 'Plan');
}

/** The export is judged as it came, against the live version's content. Later pushes and pins come afterwards. */
async function commitExport(lease: CohortLease, run: Run, record: CohortRecord): Promise<Run | undefined> {
  const { job, context } = lease;
  // A snapshot has the pinned ids, which would count as removals.
  const { overrides, damaged } = versionOf(record, record.live) ?? {};
  const snapshot = overrides && !damaged ? undefined : run.snapshot;
  const from = snapshot ? storedVersion(record, snapshot) : contentOf(record, record.live);
  const to = storedVersion(record, run.ingested);
  const rejections = bringsExport(job) ? await findRejections(lease, record, to) : [];
  const verdict = await judge(lease, record, { from, to }, rejections.length > 0);
  if (isReadOnly(job)) return endReadOnly(lease, run, record, verdict);

  const isSame = verdict.estimate.added + verdict.estimate.removed === 0 && record.live && !run.snapshot;
  if (isSame && !hasLaterPushes(record, job)) {
    const version = versionOf(record, run.ingested);
    return endIfWhole(lease, run, (current, now) => endUnchanged(current, job, now, { version }));
  }
  if (verdict.reason) throw new VersionHeld(reportResult(context, heldResult(record, job, verdict)));
  const pinned = (await observePins(lease, record)).record;
  const current = pinned.inbox ? await observeInbox(lease, pinned) : pinned;
  const pushes = pushesFor(current, job);
  const target = await derive(lease, current, run.ingested, await pushedEdit(lease, current, pushes));
  return begin(lease, run, target, verdict, { rejections, pushes: pushes.upTo || undefined });
}

/** For a request whose target is a stored version, or is derived from one. */
async function commitStored(lease: CohortLease, run: Run, found: CohortRecord): Promise<Run | undefined> {
  const { job } = lease;
  if (found.move && !isReadOnly(job)) return undefined;
  // An invocation that is held up must not go on from a version that its twin has replaced meanwhile.
  if (!isReadOnly(job))
    lease.require((current) => ownsItsVersions(current, run) && current.live === found.live);
  const record = appliesEdits(job) ? await erasePrevious(lease, found) : found;
  const base = targetOf(record, job);
  const pushes = job.action === 'apply' ? pushesFor(record, job) : undefined;
  const edit =
    job.to === undefined
      ? pushes && (await pushedEdit(lease, record, pushes))
      : await undoSince(lease, record, job.to);
  const target = derivesTarget(record, job) ? await derive(lease, record, base, edit) : { record, id: base };
  if (appliesEdits(job) && target.id === record.live && !run.snapshot)
    return endIfWhole(lease, run, (current, now) => endIdleEdit(current, job, now, pushes?.upTo));

  const from = storedVersion(record, run.snapshot ?? record.live);
  const verdict = await judge(
    lease,
    target.record,
    { from, to: storedVersion(target.record, target.id) },
    false,
  );
  if (isReadOnly(job)) return endReadOnly(lease, run, record, verdict);
  return begin(lease, run, target, verdict, { pushes: pushes?.upTo });
}

async function endReadOnly(
  lease: CohortLease,
  run: Run,
  record: CohortRecord,
  verdict: Verdict,
): Promise<Run> {
  const { added, removed } = verdict.estimate;
  await lease.update((current, now) => {
    if (lease.job.action === 'verify') noteDrift(current, added + removed);
    releaseLease(current, now);
  });
  return done(run, reportResult(lease.context, readOnlyResult(record, lease.job, verdict)));
}

/** "Unchanged" vouches for the index too. */
async function endIfWhole(lease: CohortLease, run: Run, end: Change<Result>): Promise<Run | undefined> {
  if ((await checkForLoss(lease, ({ live }) => [live])).damage) return undefined;
  return done(run, reportResult(lease.context, (await lease.update(end)).value));
}

async function begin(
  lease: CohortLease,
  run: Run,
  { record, id }: Pick<Derived, 'record' | 'id'>,
  { estimate }: Verdict,
  { rejections = [], pushes }: { rejections?: readonly string[]; pushes: number | undefined },
): Promise<Run> {
  const { job, store, context } = lease;
  await assertMemoryForIndex(store, new MemberIndex(store, record), estimate);
  const firstScheme = id && !schemeOfVersions(record) && (await fixScheme(lease, record));
  if (id) await context.indexHost.beforeMove(lease, id);
  await makePermanent(store, record, [run.ingested || record.derived ? id : undefined, run.snapshot]);
  await (record.live || record.damage ? sealShards(lease) : resetLossDetection(lease));

  const ends = { from: run.snapshot ?? record.live, to: id, rebuild: run.snapshot !== undefined, pushes };
  const { record: committed, value: move } = await lease.update((current, now) => {
    liftRejections(current, rejections);
    if (firstScheme) adoptScheme(current, firstScheme);
    return commitMove(current, job, now, ends);
  });
  await sweep(store, committed);
  return applyMove(run, move);
}

function ownsItsVersions(record: CohortRecord, { ingested, snapshot }: Run): boolean {
  const owns = (id: string): boolean =>
    [record.staged, record.scratch].includes(id) && isFinished(record, id);
  return [ingested, snapshot].every((id) => id === undefined || owns(id));
}

/** Compares buckets until the move clearly passes the brake, or all of them where exact figures are needed. */
async function judge(
  lease: CohortLease,
  record: CohortRecord,
  versions: Versions,
  wasRolledBack: boolean,
): Promise<Verdict> {
  const { job } = lease;
  const brake = new Brake(record, job, versions, wasRolledBack);
  const nearMaxSize = mayBeTooLarge(job, versions.to);
  const mayStopEarly = !isReadOnly(job) && !nearMaxSize;
  const estimate = await estimateDiff(
    lease,
    versions,
    (soFar) => mayStopEarly && soFar.added + soFar.removed > 0 && brake.clearlyPasses(soFar),
  );
  if (nearMaxSize) assertWithinMaxSize(job, sizeAfter(estimate));
  return { versions, estimate, reason: brake.judge(estimate) };
}
