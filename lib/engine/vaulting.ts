// What the steps do about the vault (rules 20 and 21). Plan and Promote read and write it, and Ingest reads it.

import type { Job, Run } from '../contract/steps.js';
import { ACTIONS, isReadOnly } from '../core/actions.js';
import { isProvisional } from '../core/invariants.js';
import { Replan } from '../core/replan.js';
import type { Update } from '../store/record-store.js';
import { readRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { readKeeper } from '../vault/board.js';
import { requireDecisions, requireNoLoss } from '../vault/gate.js';
import { keepDecided, keepRefreshed, noteUnkept } from '../vault/keep.js';
import { readSeals } from '../vault/seals.js';
import type { StepContext } from './context.js';

/** Runs a step after Redis has all its decisions, and keeps what the step has ended with. */
export async function withVault(
  run: Run,
  context: StepContext,
  step: (isFirstScheme: () => void) => Promise<Run>,
): Promise<Run> {
  const { job } = run;
  if (isReadOnly(job)) {
    if (job.action === 'verify') await requireNoLoss(context.store);
    return step(() => {});
  }
  const before = await requireDecisions(context, job.cohort);
  let isDecision =
    ACTIONS[job.action].pausing !== undefined ||
    // No config has a formula that is given by hand.
    (job.content?.kind === 'formula' && !job.automatic && job.action === 'sync') ||
    (job.accept !== undefined && before?.kind !== 'none');
  const next = await step(() => {
    isDecision = true;
  });
  if (next.next !== 'Done' || next.result!.outcome === 'superseded') return next;
  if (isDecision) await keepDecided(context, { kind: 'cohort', cohort: job.cohort }, before);
  else if (next.result!.outcome === 'promoted') await keepRefreshed(context, job.cohort, before);
  return next;
}

/** A keeper brings the members back first, so that the brake has a version to judge by. */
export async function awaitsReturn(store: Store, { cohort, action }: Job): Promise<boolean> {
  if (action === 'reconcile' || action === 'delete' || (await readKeeper(store)) === undefined) return false;
  const { record } = await readRecord(store, cohort);
  return record?.returning !== undefined && (record.lease !== undefined || !record.lastError);
}

/** For a write that may have changed the cohort's essence, in a step that does not keep it. */
export async function noteEssence(store: Store, { record, now }: Update<unknown>): Promise<void> {
  if ((record.decidedAt ?? 0) >= now && !isProvisional(record))
    await noteUnkept(store, { kind: 'cohort', cohort: record.cohort });
}

/** What a request has read since its Plan may be what a loss has left. */
export async function assertNoLossSince(store: Store): Promise<void> {
  if (store.location.vault && (await readSeals(store))?.agree === false) throw new Replan();
}
