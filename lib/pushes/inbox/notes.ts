// The notes of deliveries. They are in the inbox's own hash, so that completing a delivery and listing it are one write.

import { type Argument, command } from '../../redis/commands.js';
import { unlinkKeys } from '../../store/buckets.js';
import type { Store } from '../../store/store.js';
import { inboxKey, pageKey } from '../keys.js';
import { inboxScripts } from '../scripts.js';
import {
  afterItsEnd,
  type Delivery,
  giveUpIfDue,
  giveUpIfEmpty,
  hasDoomedPages,
  type InboxMoment,
} from './delivery.js';

export interface DeliveryName {
  readonly cohort: string;
  readonly id: string;
  /** A stamp that the record knows, which the delivery's own must exceed. */
  readonly floor?: number | undefined;
}

/** By id. */
export async function readDeliveries({ redis, keys }: Store, cohort: string): Promise<Map<string, Delivery>> {
  const notes = (await redis.call(
    inboxScripts.command('read-deliveries', inboxKey(keys, cohort)),
  )) as Buffer[][];
  return new Map(notes.map(([id, note]) => [String(id), JSON.parse(String(note))]));
}

export async function readDelivery(
  { redis, keys }: Store,
  { cohort, id }: DeliveryName,
): Promise<Delivery | undefined> {
  const note = (await redis.call(command('hget', inboxKey(keys, cohort), `delivery:${id}`))) as Buffer | null;
  return note ? JSON.parse(note.toString()) : undefined;
}

/**
 * By compare-and-swap, starting from how it was last `seen`. The result is on the replicas when this resolves.
 * A delivery that the inbox has is not opened again, and gives undefined.
 */
export async function changeDelivery(
  store: Store,
  name: DeliveryName,
  seen: Delivery | undefined,
  change: (delivery: Delivery | undefined) => Delivery | undefined,
): Promise<Delivery | undefined> {
  for (let before = seen; ; before = await readDelivery(store, name)) {
    const after = change(before);
    const args = changeArguments(name, before, after);
    let outcome = '';
    const swap = inboxScripts.command('change-delivery', inboxKey(store.keys, name.cohort), name.id, ...args);
    await store.redis.callReplicated(swap, (reply) => {
      outcome = String(reply);
      return outcome !== 'conflict';
    });
    if (outcome !== 'conflict') return outcome === 'changed' ? after : undefined;
  }
}

/** As `changeDelivery`, for one try at a delivery. Undefined if its note is gone, or is now another try's. */
export async function changeTry(
  store: Store,
  name: DeliveryName,
  seen: Delivery,
  change: (delivery: Delivery) => Delivery | undefined,
): Promise<Delivery | undefined> {
  const after = await changeDelivery(store, name, seen, (current) =>
    current?.nonce === seen.nonce ? change(current) : current,
  );
  return after?.nonce === seen.nonce ? after : undefined;
}

/** Gives a delivery up if that is due, and removes what it no longer needs. Anyone may repeat it. */
export async function tidyDelivery(
  store: Store,
  name: DeliveryName,
  seen: Delivery,
  moment: InboxMoment,
): Promise<Delivery | undefined> {
  const judged = giveUpIfDue(seen, moment);
  if (afterItsEnd(judged, moment.now) === seen) return seen;
  // Its doom must be on the replicas before a page is unlinked, even if someone else wrote it.
  const ended = await changeTry(store, name, seen, (delivery) => giveUpIfDue(delivery, moment));
  if (!ended) return undefined;
  if (hasDoomedPages(ended)) await unlinkKeys(store, deliveryKeys(store, name, ended));
  return changeTry(store, name, ended, (delivery) =>
    delivery.state === ended.state ? afterItsEnd(delivery, moment.now) : delivery,
  );
}

/** Removes a delivery that has no page yet, so that it does not count as unfinished. It works in a full Redis. */
export async function removeIfEmpty(
  store: Store,
  name: DeliveryName,
  seen: Delivery,
  moment: InboxMoment,
): Promise<void> {
  const judged = await changeTry(store, name, seen, giveUpIfEmpty);
  if (judged) await tidyDelivery(store, name, judged, moment);
}

/** Every page that it may have. */
export function deliveryKeys(
  store: Store,
  { cohort, id }: DeliveryName,
  { nonce, highest }: Delivery,
): string[] {
  return Array.from({ length: highest }, (_, at) => pageKey(store, cohort, id, nonce, at + 1));
}

function changeArguments(
  { id, floor = 0 }: DeliveryName,
  before: Delivery | undefined,
  after: Delivery | undefined,
): Argument[] {
  const textOf = (delivery: Delivery | undefined): string => (delivery ? JSON.stringify(delivery) : '');
  if (before?.state !== 'open' || after?.state !== 'listed') return [textOf(before), textOf(after)];
  const { nonce, isList, pages, ids, bytes, time, openedAt } = after;
  const entry = JSON.stringify({ id, nonce, isList, pages, ids, bytes, time });
  const note = textOf(afterItsEnd(after, openedAt));
  return [textOf(before), note, entry, isList ? openedAt : 0, Math.max(floor, openedAt)];
}
