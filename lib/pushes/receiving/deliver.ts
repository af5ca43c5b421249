// The way of one page into the inbox: it is announced, written, and then noted. Each of the three is replicated
// before the next, and a request that repeats a killed one goes on from where that stopped.

import { withoutIds } from '../../blocks/changes.js';
import { CohortSyncError } from '../../contract/errors.js';
import { takesSameIds } from '../../core/group-type.js';
import { newId } from '../../core/record.js';
import { readErasures } from '../../erasure/list.js';
import { command, transaction } from '../../redis/commands.js';
import { unlinkKeys } from '../../store/buckets.js';
import { readChangeBlocks } from '../../store/change-blocks.js';
import { readRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';
import {
  announcePage,
  completeEachOther,
  type Delivery,
  hasPage,
  joinOrOpen,
  listAsItIs,
  notePage,
  openDelivery,
  type PagePosition,
} from '../inbox/delivery.js';
import { findListed } from '../inbox/inbox.js';
import {
  changeDelivery,
  changeTry,
  type DeliveryName,
  readDelivery,
  removeIfEmpty,
  tidyDelivery,
} from '../inbox/notes.js';
import { pageKey } from '../keys.js';
import type { Push } from '../schema.js';
import type { OpenedInbox } from './admit.js';

export interface Page extends PagePosition {
  readonly blocks: Buffer[];
  readonly ids: number;
  readonly bytes: number;
}

export type PageOutcome =
  | { readonly kind: 'stored' | 'repeated'; readonly delivery?: Delivery }
  /** Its delivery has no place for it: that is complete, or has other ids under this number. */
  | { readonly kind: 'misfit' }
  /** A twin of this request, a delete or the delivery's expiry got in between. */
  | { readonly kind: 'overtaken' };

export async function deliverPage(
  store: Store,
  name: DeliveryName,
  push: Push,
  page: Page,
  { record, head, deliveries }: OpenedInbox,
): Promise<PageOutcome> {
  const found = deliveries.get(name.id);
  const seen = found && (await tidyDelivery(store, name, found, head));
  const fresh = openDelivery(push, newId(), head);
  const announced = await changeDelivery(store, name, seen, (current) =>
    announcePage(joinOrOpen(current, fresh), page),
  );
  if (!announced) return { kind: 'repeated' };

  const key = pageKey(store, name.cohort, name.id, announced.nonce, page.number);
  if (announced.state === 'open' && !hasPage(announced, page.number)) {
    // From here on, a delete either removes this delivery or sees it.
    if (!takesSameIds(record, (await readRecord(store, name.cohort)).record)) return { kind: 'overtaken' };
    const writes = page.blocks.map((block) => command('sadd', key, block));
    try {
      await store.redis.callReplicated(transaction(command('unlink', key), ...writes), () => true);
    } catch (error) {
      // If this fails too, the note goes when its place is needed, or when it expires.
      await removeIfEmpty(store, name, announced, head).catch(() => {});
      throw error;
    }
    const noted = await changeTry(store, name, announced, (current) => notePage(current, page.number, page));
    const isKept =
      noted && (noted.state === 'open' || noted.state === 'listed') && hasPage(noted, page.number);
    if (isKept) return { kind: 'stored', delivery: noted };
    if (noted || (await findListed(store, name.cohort, name.id)) !== announced.nonce)
      await unlinkKeys(store, [key]);
    return { kind: 'overtaken' };
  }

  if (announced.state === 'expired') return { kind: 'overtaken' };
  // A newer whole list has made it pointless.
  if (announced.state === 'dropped') return { kind: 'stored' };
  if (!hasPage(announced, page.number)) return misfit(push);
  const isOther = !push.isList && (await holdsOther(store, record.groupType, key, page));
  return isOther ? misfit(push) : { kind: 'repeated', delivery: announced };
}

/** Lists a delivery and its sibling, once they have every page between them. */
export async function listSiblings(
  store: Store,
  name: DeliveryName,
  own: Delivery,
  siblingId: string,
): Promise<void> {
  const siblingName = { ...name, id: siblingId };
  const sibling = await readDelivery(store, siblingName);
  if (!sibling || !completeEachOther(own, sibling)) return;
  await changeTry(store, siblingName, sibling, listAsItIs);
  await changeTry(store, name, own, listAsItIs);
}

/** A page that is no longer remembered is taken to have been the same. */
async function holdsOther(store: Store, groupType: string, key: string, { blocks }: Page): Promise<boolean> {
  const stored = await readChangeBlocks(store, key);
  if (!stored) return false;
  // An erasure may have reached only one of the two. The list is read last, so it has whatever either lacks.
  const { sieve } = await readErasures(store, groupType);
  const kept = (page: Buffer[]): Buffer =>
    Buffer.concat(sieve ? page.map((block) => withoutIds(block, sieve.has).block) : page);
  return !kept(stored).equals(kept(blocks));
}

function misfit({ isList }: Push): PageOutcome {
  if (!isList) return { kind: 'misfit' };
  throw new CohortSyncError('InvalidRequest', 'The pages of this list disagree on how many there are.');
}
