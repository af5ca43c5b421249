// Storing a push. When this resolves, neither a kill nor a failover can lose it.

import { createHash } from 'node:crypto';
import { noChanges, packChanges, withoutIds } from '../../blocks/changes.js';
import { distinctIds } from '../../blocks/diff.js';
import type { IdSieve } from '../../blocks/erased-ids.js';
import { packIds } from '../../blocks/revise.js';
import { CohortSyncError } from '../../contract/errors.js';
import { sum } from '../../contract/figures.js';
import { newId } from '../../core/record.js';
import { keepingErasedOut } from '../../erasure/list.js';
import { storedIds } from '../../schemes/stored-ids.js';
import type { Store } from '../../store/store.js';
import { drop, hasPage, isPaged } from '../inbox/delivery.js';
import { findListed, noteSkipped, readInbox } from '../inbox/inbox.js';
import { changeTry, readDelivery, tidyDelivery } from '../inbox/notes.js';
import { purgeInbox } from '../inbox/sweep.js';
import type { Push, PushReceipt } from '../schema.js';
import type { PushTerms } from './admit.js';
import { admitCohort, lackOfRoom } from './admit.js';
import { deliverPage, listSiblings, type Page } from './deliver.js';

const ONLY_PAGE = { number: 1, total: 1 };

export async function acceptPush(store: Store, push: Push, terms: PushTerms): Promise<PushReceipt> {
  const { cohort, key = newId() + newId(), siblingKey } = push;
  const admitted = await admitCohort(store, push, terms);
  const page = pageOf({ ...push, ...(await storedChanges(store, admitted.record.groupType, push)) });
  if (push.skipped) await noteSkipped(store, cohort, { members: push.skipped, stamp: admitted.head.now });
  if (page.ids === 0 && !push.isList && !isPaged(push)) return { repeated: false };

  // A sender that uses one key for two contents has sent two things, and neither may be lost.
  const id = idOf(key, ...(isPaged(push) ? [] : page.blocks));
  const seen = admitted.deliveries.get(id);
  const full = lackOfRoom(cohort, admitted, page.bytes);
  if (full && !(seen ? hasPage(seen, page.number) : await findListed(store, cohort, id))) throw full;

  const name = { cohort, id, floor: admitted.floor };
  const { outcome, erased } = await keepingErasedOut(
    store,
    admitted.record.groupType,
    async (sieve) => {
      const { blocks, erased } = withoutErased(page, sieve);
      return { outcome: await deliverPage(store, name, push, { ...page, blocks }, admitted), erased };
    },
    (sieve) => purgeInbox(store, cohort, sieve),
  );
  if (outcome.kind === 'overtaken') return acceptPush(store, { ...push, key }, terms);
  if (outcome.kind === 'misfit')
    return acceptPush(store, { ...push, page: undefined, siblingKey: undefined }, terms);

  const { kind, delivery } = outcome;
  if (delivery && siblingKey) await listSiblings(store, name, delivery, idOf(siblingKey));
  terms.onStored?.(siblingKey ? [id, idOf(siblingKey)] : [id], page.number);
  return { repeated: kind === 'repeated', lacksPages: delivery?.state === 'open' || undefined, erased };
}

/** Drops a delivery whose sender has failed before its last page. */
export async function cancelPush(store: Store, cohort: string, key: string): Promise<void> {
  const name = { cohort, id: idOf(key) };
  const seen = await readDelivery(store, name);
  const dropped = seen && (await changeTry(store, name, seen, drop));
  if (dropped) await tidyDelivery(store, name, dropped, await readInbox(store, cohort));
}

async function storedChanges(
  store: Store,
  groupType: string,
  push: Push,
): Promise<Pick<Push, 'add' | 'remove'>> {
  const stored = async (ids: string[]): Promise<string[]> =>
    ids.length > 0 ? storedIds(store, groupType, { ids, hashedIn: push.hashedIn }) : [];
  const [add, remove] = await Promise.all([stored(push.add), stored(push.remove)]);
  const removed = new Set(remove);
  if (!add.some((id) => removed.has(id))) return { add, remove };
  throw new CohortSyncError(
    'InvalidRequest',
    'An id is both added and removed, perhaps in two spellings. Take it out of one list.',
  );
}

/** The same ids in any order give the same blocks. */
function pageOf({ add, remove, page = ONLY_PAGE }: Push): Page {
  const [joined, left] = [add, remove].map((ids) => distinctIds(packIds(ids.toSorted())));
  const ids = joined!.length + left!.length;
  const blocks =
    ids > 0
      ? packChanges([
          ['joined', joined!],
          ['left', left!],
        ])
      : noChanges();
  return { ...page, blocks, ids, bytes: sum(blocks.map(({ length }) => length)) };
}

function withoutErased(
  { blocks }: Page,
  sieve: IdSieve | undefined,
): { blocks: Buffer[]; erased?: number | undefined } {
  if (!sieve) return { blocks };
  const sieved = blocks.map((block) => withoutIds(block, sieve.has));
  return {
    blocks: sieved.map(({ block }) => block),
    erased: sum(sieved.map(({ dropped }) => dropped)) || undefined,
  };
}

function idOf(key: string, ...content: Buffer[]): string {
  const hash = createHash('sha256').update(JSON.stringify(key));
  for (const block of content) hash.update(block);
  return hash.digest('hex').slice(0, 32);
}
