// Pushes where each state transition is paid for. A stream of them is applied in rounds that keep a distance, and Plan
// takes a small round through the other steps itself.

import { setTimeout as sleep } from 'node:timers/promises';
import { BUCKET_COUNT } from '../blocks/hash.js';
import type { Job, Run } from '../contract/steps.js';
import { versionOf } from '../core/record.js';
import { readInbox } from '../pushes/inbox/inbox.js';
import { readRecord } from '../store/record-store.js';
import type { StepContext } from './context.js';
import { hasOutdatedVersion } from './inputs.js';
import type { PlanTask } from './request.js';
import { goToWaiting } from './run.js';
import { commit } from './steps/commit.js';
import { diff } from './steps/diff.js';
import { plan } from './steps/plan.js';
import { promote } from './steps/promote.js';

const ROUND_GAP_MS = 5000;
/** Plan's Lambda has less than a third of a core, so more is left to the others. */
const MOST_IDS_REWRITTEN = 500_000;

/** As `plan`. Each step is safe to replay from Plan, so a failure in any of them is retried as one of Plan's. */
export async function planThriftily(task: PlanTask, context: StepContext): Promise<Run> {
  if (!isRound(task.job)) return plan(task, context);
  if (task.fresh) await keepDistance(task.job, context);
  let run = await plan(task, context);
  if (run.next !== 'Commit' || run.job.content || !(await isSmall(run.job, context))) return run;

  run = await commit(run, context);
  if (run.next === 'Diff' && run.move!.partitions.length === 1) {
    const { id, partitions } = run.move!;
    const { more } = await diff({ job: run.job, move: id, partition: partitions[0]! }, context);
    if (!more && !context.timeIsShort()) run = await promote(run, context);
  }
  // Only the Wait state leads from Plan back to it.
  return run.next === 'Plan' ? goToWaiting(run, 'Wait', { waitSeconds: 0 }) : run;
}

function isRound({ action, automatic, keepContent }: Job): boolean {
  return action === 'reconcile' && automatic && !keepContent;
}

/** The request has not taken up the inbox yet, so the pushes that come meanwhile start no other. */
async function keepDistance({ id, cohort }: Job, { store, signal }: StepContext): Promise<void> {
  const { record, now } = await readRecord(store, cohort);
  const isBusy = record?.lease?.action === 'reconcile' && record.lease.id !== id;
  const sinceMs = isBusy ? 0 : Math.max(now - (record?.lastModified ?? 0), 0);
  if (sinceMs < ROUND_GAP_MS) await sleep(ROUND_GAP_MS - sinceMs, undefined, { signal });
}

async function isSmall({ cohort }: Job, { store }: StepContext): Promise<boolean> {
  const [{ record }, { ids, oldest }] = [await readRecord(store, cohort), await readInbox(store, cohort)];
  if (!record || !oldest || hasOutdatedVersion(record)) return false;
  const pushed = ids - oldest.idsBefore;
  const rewritten = (versionOf(record, record.live)?.size ?? 0) * Math.min(pushed / BUCKET_COUNT, 1);
  return pushed + rewritten <= MOST_IDS_REWRITTEN;
}
