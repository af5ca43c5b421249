// The limits within which a push is taken.

import { CohortSyncError, quoted } from '../../contract/errors.js';
import { formatBytes, formatCount, sum } from '../../contract/figures.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import type { Settings } from '../../contract/settings.js';
import { isProvisional } from '../../core/invariants.js';
import { type CohortRecord, newRecord } from '../../core/record.js';
import { firstRecord } from '../../engine/checks/loss.js';
import { command } from '../../redis/commands.js';
import { requireWantedScheme } from '../../schemes/stored-ids.js';
import { assertOwnIndex } from '../../store/member-index.js';
import { readRecord, updateRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import { confirmReplicated, type Store } from '../../store/store.js';
import type { Delivery } from '../inbox/delivery.js';
import { type InboxHead, readInbox } from '../inbox/inbox.js';
import { readDeliveries } from '../inbox/notes.js';
import { openInbox } from '../rules.js';
import { PUSH_LIMITS, type Push } from '../schema.js';

/** A cohort's inbox, as a push finds it. */
export interface Admitted {
  readonly groupType: string;
  readonly head: InboxHead;
  readonly deliveries: ReadonlyMap<string, Delivery>;
  /** The highest stamp that the record knows. */
  readonly floor: number;
}

/** It creates the cohort if need be. */
export async function admitCohort(store: Store, push: Push, settings: Settings): Promise<Admitted> {
  const { cohort } = push;
  const [{ record: found }, isKnown, head, deliveries] = await Promise.all([
    readRecord(store, cohort),
    store.redis.call(command('sismember', store.keys.inboxes, cohort)),
    readInbox(store, cohort),
    readDeliveries(store, cohort),
  ]);
  assertTakesPush(store, found, push);
  if (!isKnown || store.schemeOptions)
    await requireWantedScheme(store, push.groupType ?? found?.groupType ?? DEFAULT_GROUP_TYPE);
  if (!isKnown) await takePlace(store, cohort);
  // Until a delivery has been listed, what an earlier request began here may be neither whole nor replicated.
  const isOpen = isKnown && found?.inbox && head.revision > 0;
  const { inbox, groupType } = isOpen ? found : await openCohort(store, push, settings);
  return { groupType, head, deliveries, floor: Math.max(inbox!.revision, inbox!.applied) };
}

/** The refusal, if the inbox cannot take so many more bytes. */
export function lackOfRoom(
  cohort: string,
  { head: { oldest, bytes, next, done }, deliveries }: Admitted,
  moreBytes: number,
  { maxInboxBytes = PUSH_LIMITS.waitingBytes }: Settings,
): CohortSyncError | undefined {
  const arriving = [...deliveries.values()].map((delivery) =>
    delivery.state === 'open' ? delivery.bytes : 0,
  );
  const waiting = oldest ? bytes - oldest.bytesBefore : 0;
  const limit =
    (waiting + sum(arriving) + moreBytes > maxInboxBytes && `${formatBytes(maxInboxBytes)} of ids`) ||
    (next - done >= PUSH_LIMITS.waitingDeliveries &&
      `${formatCount(PUSH_LIMITS.waitingDeliveries)} pushes`) ||
    (deliveries.size >= PUSH_LIMITS.openDeliveries &&
      `${formatCount(PUSH_LIMITS.openDeliveries)} unfinished pushes`);
  if (!limit) return undefined;
  return new CohortSyncError(
    'InboxFull',
    `The inbox of cohort ${quoted(cohort)} has no room: it takes ${limit}. Its status says what they wait for.`,
  );
}

function assertTakesPush(store: Store, record: CohortRecord | undefined, { cohort, groupType }: Push): void {
  if (!record || isProvisional(record)) {
    if (store.keys.hostedIndex)
      throw refusal(cohort, "must be adopted from Amplitude's proxy, or synced, first.");
    return;
  }
  assertOwnIndex(store, record);
  if ((groupType ?? record.groupType) !== record.groupType)
    throw refusal(cohort, `has the group type ${quoted(record.groupType)}, which a push cannot change.`);
}

/** GC and `run` can find the cohort's inbox once this resolves, whatever fails afterwards. */
async function openCohort(
  store: Store,
  { cohort, groupType }: Push,
  settings: Settings,
): Promise<CohortRecord> {
  const { record } = await updateRecord(
    store,
    cohort,
    (current) => void openInbox(current),
    async (now) =>
      (await firstRecord(store, { cohort, action: 'apply', groupType, settings }, now)) ??
      newRecord(cohort, groupType ?? DEFAULT_GROUP_TYPE),
  );
  await store.redis.call(registration(store, cohort));
  await confirmReplicated(store);
  return record;
}

/** Adding comes first, so that no two requests can take the last place. */
async function takePlace({ redis, keys }: Store, cohort: string): Promise<void> {
  const [added, count] = await redis.send([
    command('sadd', keys.inboxes, cohort),
    command('scard', keys.inboxes),
  ]);
  if (Number(count) <= PUSH_LIMITS.cohorts) return;
  if (added) await redis.call(command('srem', keys.inboxes, cohort));
  throw refusal(
    cohort,
    `cannot take pushes: ${formatCount(PUSH_LIMITS.cohorts)} cohorts do, which is the limit. Delete one.`,
  );
}

function refusal(cohort: string, problem: string): CohortSyncError {
  return new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} ${problem}`);
}
