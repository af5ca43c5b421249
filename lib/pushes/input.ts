// Pushes as an input: they wait in the cohort's inbox, and change its content.

import type { CohortRecord } from '../core/record.js';
import type { Input } from '../feature/input.js';
import type { ParsedKey } from '../store/keys.js';
import type { Change } from '../store/record-store.js';
import { updateRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { readPushedList, revisionOfPushes } from './edits.js';
import { findListed, readInbox, releaseClaim } from './inbox/inbox.js';
import { readDelivery } from './inbox/notes.js';
import { purgeInbox, removeInbox, sweepInbox } from './inbox/sweep.js';
import { parsePageKey } from './keys.js';
import {
  clearInbox,
  hasPushesAfter,
  inboxPart,
  noteInbox,
  PUSHES,
  pushesNeededAfter,
  refusePushes,
  settlePushes,
  waitingPushes,
} from './rules.js';
import { readInboxStatuses } from './status.js';

export const pushesInput: Input = {
  name: PUSHES,
  label: 'pushes',
  observe,
  revise: revisionOfPushes,
  remove: removeInbox,
  forget: clearInbox,
  tidy,
  // A record that was made after a loss may not know of the inbox, so this does not ask it.
  purge: (store, { cohort }, erased) => purgeInbox(store, cohort, erased),
  readStatus: readInboxStatuses,
  keyKind: { parse: parsePageKey, listed: listedPages },
  edits: {
    readRevision: async (store, cohort) => (await readInbox(store, cohort)).revision,
    hasEditsAfter: hasPushesAfter,
    waiting: waitingPushes,
    takeUp: async (store, record) => {
      if (inboxPart.of(record)) await store.redis.call(releaseClaim(store, record.cohort));
    },
    readList: readPushedList,
    refuse: refusePushes,
    settle: settlePushes,
  },
};

async function observe(store: Store, seen: CohortRecord): Promise<Change<undefined> | undefined> {
  const head = await readInbox(store, seen.cohort);
  const { revision: floor = 0, applied = 0 } = inboxPart.of(seen) ?? {};
  const knowsOfIds = !head.holdsIds || seen.holdsIdsSince !== undefined;
  if (head.revision === floor && head.applied <= applied && knowsOfIds) return undefined;
  return (record, now) => {
    // A delete may have removed the inbox since it was read.
    if (record.lastModified === seen.lastModified) noteInbox(record, now, head, floor);
  };
}

async function tidy(store: Store, record: CohortRecord): Promise<void> {
  const inbox = inboxPart.of(record);
  if (!inbox) return;
  await sweepInbox(store, record.cohort, inbox.applied, pushesNeededAfter(record));
  // A push that came during a delete must keep the group type from changing under it.
  const tell = record.holdsIdsSince === undefined && (await observe(store, record));
  if (tell) await updateRecord(store, record.cohort, tell);
}

/**
 * Finds whether a delivery still needs its pages. It reads the note and then the inbox, as a delivery passes from one
 * to the other.
 */
async function listedPages(store: Store, { cohort, id: name }: ParsedKey): Promise<() => boolean> {
  const [id = '', nonce] = name.split('-');
  const arriving = await readDelivery(store, { cohort, id });
  const isArriving = arriving?.nonce === nonce && arriving?.state === 'open';
  const isListed = isArriving || (await findListed(store, cohort, id)) === nonce;
  return () => isListed;
}
