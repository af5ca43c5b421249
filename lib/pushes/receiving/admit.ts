// The limits within which a push is taken.

import prettyBytes from 'pretty-bytes';
import type { Configuration } from '../../contract/configuration.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import type { SettingOverrides, Settings } from '../../contract/settings.js';
import type { Job } from '../../contract/steps.js';
import { isReadOnly } from '../../core/actions.js';
import { formulaOf } from '../../core/content.js';
import type { Defining } from '../../core/definition.js';
import { appliesTo, defineByPush, settingsFor } from '../../core/definition.js';
import { hasStoredIds } from '../../core/group-type.js';
import type { Draft } from '../../core/record.js';
import { type CohortRecord, newRecord } from '../../core/record.js';
import { command } from '../../redis/commands.js';
import { requireWantedScheme, withDefinedScheme } from '../../schemes/stored-ids.js';
import { definingOf } from '../../store/defining.js';
import { firstRecord } from '../../store/losses.js';
import { assertOwnIndex } from '../../store/member-index.js';
import type { Change } from '../../store/record-store.js';
import { readRecord, updateRecord } from '../../store/record-store.js';
import { registration } from '../../store/registry.js';
import { confirmReplicated, type Store } from '../../store/store.js';
import { afterItsEnd, type Delivery, giveUpIfDue, giveUpIfEmpty, STAMPS_A_MS } from '../inbox/delivery.js';
import { type InboxHead, readInbox } from '../inbox/inbox.js';
import { readDeliveries, removeIfEmpty } from '../inbox/notes.js';
import { inboxesKey } from '../keys.js';
import { inboxPart, openInbox } from '../rules.js';
import { PUSH_LIMITS, type Push } from '../schema.js';

/** The routes have answered 503 by then. */
const WRITER_GONE_MS = 3000;
const NOTES_AT_ONCE = 32;

/** A cohort's inbox, as a push finds it. */
export interface OpenedInbox {
  readonly record: CohortRecord;
  readonly settings: Settings;
  readonly head: InboxHead;
  readonly deliveries: ReadonlyMap<string, Delivery>;
  /** The highest stamp that the record knows. */
  readonly floor: number;
}

/** It creates and defines the cohort if need be. */
export async function admitCohort(store: Store, push: Push, terms: PushTerms): Promise<OpenedInbox> {
  const { cohort } = push;
  const [{ record: found, now }, isKnown, head, noted] = await Promise.all([
    readRecord(store, cohort),
    store.redis.call(command('sismember', inboxesKey(store.keys), cohort)),
    readInbox(store, cohort),
    readDeliveries(store, cohort),
  ]);
  assertTakesPushes(store, cohort, found);
  if (!found && terms.mayCreate === false && !terms.config?.listed)
    throw refusal(cohort, 'does not exist, and this key may not create one. Check its name.');
  const config = definingOf(terms.config);
  const open: Change<void> = (record, at) => openCohort(record, push, config, at);
  // A try on a copy shows the rules that the push comes under, and refuses it before anything is written.
  const wanted = structuredClone(found) ?? newRecord(cohort, DEFAULT_GROUP_TYPE);
  open(wanted, now);
  const settings = settingsFor(wanted, config, terms.settings);

  const asking = withDefinedScheme(store, wanted);
  if (!isKnown || asking.schemeOptions) await requireWantedScheme(asking, wanted.groupType);
  if (!isKnown) await reserveInbox(store, cohort);

  // Until a delivery has been listed, what an earlier request began here may be neither whole nor replicated.
  const isOpen = isKnown && head.revision > 0 && JSON.stringify(found) === JSON.stringify(wanted);
  const record = isOpen ? wanted : await storeOpened(store, { ...wanted, settings }, open);
  const { revision, applied } = inboxPart.of(record)!;
  const deliveries =
    noted.size < PUSH_LIMITS.openDeliveries ? noted : await makeRoom(store, cohort, head, noted);
  return { record, settings, head, deliveries, floor: Math.max(revision, applied) };
}

/** Removes some notes that nothing needs, and gives the rest. A push cannot wait for GC, which may not be running. */
async function makeRoom(
  store: Store,
  cohort: string,
  head: InboxHead,
  noted: ReadonlyMap<string, Delivery>,
): Promise<ReadonlyMap<string, Delivery>> {
  const isSpent = (delivery: Delivery): boolean =>
    head.now - delivery.openedAt > WRITER_GONE_MS * STAMPS_A_MS &&
    !afterItsEnd(giveUpIfDue(giveUpIfEmpty(delivery), head), head.now);
  const spent = [...noted].filter(([, delivery]) => isSpent(delivery)).slice(0, NOTES_AT_ONCE);
  await Promise.all(spent.map(([id, seen]) => removeIfEmpty(store, { cohort, id }, seen, head)));
  return spent.length > 0 ? readDeliveries(store, cohort) : noted;
}

/** The refusal, if the inbox cannot take so many more bytes. */
export function lackOfRoom(
  cohort: string,
  { head: { oldest, bytes, next, done }, deliveries, settings }: OpenedInbox,
  moreBytes: number,
): CohortSyncError | undefined {
  const { maxInboxBytes = PUSH_LIMITS.waitingBytes } = settings;
  const arriving = [...deliveries.values()].map((delivery) =>
    delivery.state === 'open' ? delivery.bytes : 0,
  );
  const waiting = oldest ? bytes - oldest.bytesBefore : 0;
  const limit =
    (waiting + sum(arriving) + moreBytes > maxInboxBytes && `${prettyBytes(maxInboxBytes)} of ids`) ||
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

/** Adding comes first, so that no two requests can take the last place. */
async function reserveInbox({ redis, keys }: Store, cohort: string): Promise<void> {
  const [added, count] = await redis.send([
    command('sadd', inboxesKey(keys), cohort),
    command('scard', inboxesKey(keys)),
  ]);
  if (Number(count) <= PUSH_LIMITS.cohorts) return;
  if (added) await redis.call(command('srem', inboxesKey(keys), cohort));
  throw refusal(
    cohort,
    `cannot take pushes: ${formatCount(PUSH_LIMITS.cohorts)} cohorts do, which is the limit. Delete one.`,
  );
}

function refusal(cohort: string, problem: string): CohortSyncError {
  return new CohortSyncError('WrongState', `Cohort ${quoted(cohort)} ${problem}`);
}

/** What the process that takes a push has been told. The cohort's definition gives the rest. */
export interface PushTerms {
  readonly config?: Configuration | undefined;
  readonly settings?: SettingOverrides | undefined;
  /** False if the sender may push only to a cohort that exists. */
  readonly mayCreate?: boolean | undefined;
  /** Is told the id of the push's delivery, and of a sibling that it may have completed, with its page. */
  readonly onStored?: ((deliveries: string[], page: number) => void) | undefined;
}

function assertTakesPushes(store: Store, cohort: string, record: CohortRecord | undefined): void {
  if (record && (record.layout || hasStoredIds(record))) assertOwnIndex(store, record);
  else if (store.keys.hostedIndex)
    throw refusal(cohort, "must be adopted from Amplitude's proxy, or synced, first.");
}

/** The push's group type, or else its config's, becomes the cohort's if nothing is stored under another (rule 10). */
function openCohort(record: Draft, push: Push, config: Defining | undefined, now: number): void {
  if (record.lease?.changesType)
    throw new CohortSyncError(
      'RedisUnavailable',
      `Cohort ${quoted(record.cohort)} is changing its group type. Try again.`,
    );
  const ofConfig = config && appliesTo(record, config) ? config.listed?.groupType : undefined;
  const groupType = push.groupType ?? ofConfig ?? record.groupType;
  if (groupType !== record.groupType && (hasStoredIds(record) || (record.lease && !isReadOnly(record.lease))))
    throw refusal(
      record.cohort,
      `has the group type ${quoted(record.groupType)}, which a push cannot change.`,
    );
  defineByPush(record, config, now);
  if (formulaOf(record) ?? (record.definition?.listed && record.definition.source?.formula))
    throw refusal(
      record.cohort,
      'is computed, so it takes no pushes. Push to one of its inputs, or pin the ids.',
    );
  record.groupType = groupType;
  openInbox(record, now);
}

/** GC and `run` can find the cohort's inbox once this resolves, whatever fails afterwards. */
async function storeOpened(
  store: Store,
  claimant: Pick<Job, 'cohort' | 'groupType' | 'settings'>,
  open: Change<void>,
): Promise<CohortRecord> {
  const { cohort } = claimant;
  const { record } = await updateRecord(store, cohort, open, (now) => firstRecord(store, claimant, now));
  await store.redis.call(registration(store, cohort));
  await confirmReplicated(store);
  return record;
}
