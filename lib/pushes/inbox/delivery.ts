// The note of a delivery on its way into the inbox, and every change to it. A page is announced in the note before
// it is written, so none can leak. Times are stamps: microseconds on the clock of the server that holds the inbox.
import { decodeNumbers, encodeNumbers } from '../../blocks/bucket-lists.js';
import { PUSH_LIMITS, type Push } from '../schema.js';

export const STAMPS_A_MS = 1000;
/** A single request that has not been stored after this long never will be. */
const SINGLE_ARRIVAL_MS = 600_000;
/** A sender's time that is further ahead cannot be right, and counts as none. */
const MOST_AHEAD_MS = 300_000;
/** The `time` of a delivery whose sender gave none. */
export const NO_TIME = 0;

export interface Delivery {
  /** `listed` is in the inbox, which then answers for its pages. Those of the last two states are doomed. */
  readonly state: 'open' | 'listed' | 'expired' | 'dropped';
  /** Part of its pages' keys. Another try at the same delivery has another. */
  readonly nonce: string;
  readonly isList: boolean;
  readonly isPaged: boolean;
  readonly openedAt: number;
  /** When the sender made its changes, or `NO_TIME`. Format 2 has `openedAt` in place of that. */
  readonly time: number;
  readonly total?: number | undefined;
  /** No page with a higher number has been written. */
  readonly highest: number;
  /** The numbers of the pages that are stored and replicated. */
  readonly pages: string;
  readonly ids: number;
  readonly bytes: number;
}

/** What a delivery's fate depends on, outside itself. */
export interface InboxMoment {
  readonly now: number;
  readonly revision: number;
  readonly listOpenedAt: number;
}

export type PagePosition = NonNullable<Push['page']>;

export function isPaged({ page }: Pick<Push, 'page'>): boolean {
  return page !== undefined && page.total !== 1;
}

export function hasPage({ pages }: Delivery, number: number): boolean {
  return decodeNumbers(pages).includes(number);
}

export function hasDoomedPages({ state, highest }: Delivery): boolean {
  return (state === 'expired' || state === 'dropped') && highest > 0;
}

/** Whether two deliveries turn out to share their page numbers: between them, they have each exactly once. */
export function completeEachOther(one: Delivery, other: Delivery): boolean {
  const numbers = [one, other].flatMap(({ pages }) => decodeNumbers(pages));
  return one.total === other.total && numbers.length === one.total && new Set(numbers).size === one.total;
}

export function openDelivery(push: Push, nonce: string, { now, revision }: InboxMoment): Delivery {
  const { sentAt, isList = false } = push;
  // Even if the clock has stepped back, it comes after all that the inbox has.
  const openedAt = Math.max(now, revision);
  const isCredible = sentAt !== undefined && sentAt > 0 && sentAt <= now / STAMPS_A_MS + MOST_AHEAD_MS;
  const time = isCredible ? Math.round(sentAt * STAMPS_A_MS) : NO_TIME;
  const empty = { highest: 0, pages: '', ids: 0, bytes: 0 };
  return { state: 'open', nonce, isList, isPaged: isPaged(push), openedAt, time, ...empty };
}

/** A page joins the try that is under way. After one that has expired and been cleared away, it begins another. */
export function joinOrOpen(current: Delivery | undefined, fresh: Delivery): Delivery {
  return !current || (current.state === 'expired' && !hasDoomedPages(current)) ? fresh : current;
}

/** Notes the number of a page that is about to be written, so that its key can be found if the writer dies. */
export function announcePage(delivery: Delivery, { number, total }: PagePosition): Delivery {
  if (delivery.state !== 'open') return delivery;
  const highest = Math.max(delivery.highest, number, total ?? 0);
  return { ...delivery, highest, total: total === undefined ? delivery.total : highest };
}

/** Counts a page that is on the replicas. With its last page, the delivery is listed in the inbox. */
export function notePage(
  delivery: Delivery,
  number: number,
  size: Pick<Delivery, 'ids' | 'bytes'>,
): Delivery {
  if (delivery.state !== 'open' || hasPage(delivery, number)) return delivery;
  const numbers = [...decodeNumbers(delivery.pages), number];
  return {
    ...delivery,
    state: numbers.length === delivery.total ? 'listed' : 'open',
    pages: encodeNumbers(numbers),
    ids: delivery.ids + size.ids,
    bytes: delivery.bytes + size.bytes,
  };
}

/** Lists a delivery with only the pages that it has, because its sibling has the others. */
export function listAsItIs(delivery: Delivery): Delivery {
  return delivery.state === 'open' ? { ...delivery, state: 'listed' } : delivery;
}

export function drop(delivery: Delivery): Delivery {
  return delivery.state === 'open' ? { ...delivery, state: 'dropped' } : delivery;
}

/** Gives up one that has no page yet. Nothing of it was acknowledged, and a writer that is still at work begins again. */
export function giveUpIfEmpty(delivery: Delivery): Delivery {
  return delivery.state === 'open' && delivery.pages === '' ? { ...delivery, state: 'expired' } : delivery;
}

/** Gives up one that has waited too long, or that began before the newest whole list did. */
export function giveUpIfDue(delivery: Delivery, { now, listOpenedAt }: InboxMoment): Delivery {
  if (delivery.state !== 'open') return delivery;
  if (delivery.isPaged && delivery.openedAt < listOpenedAt) return drop(delivery);
  const patience = delivery.isPaged ? PUSH_LIMITS.arrivalMs : SINGLE_ARRIVAL_MS;
  return now - delivery.openedAt > patience * STAMPS_A_MS ? { ...delivery, state: 'expired' } : delivery;
}

/**
 * What is left of the note once its doomed pages are gone. That of a delivery in pages stays for a while, so that
 * late pages are known and `status` can show its fate.
 */
export function afterItsEnd(delivery: Delivery, now: number): Delivery | undefined {
  if (delivery.state === 'open') return delivery;
  const keptMs = PUSH_LIMITS.arrivalMs + PUSH_LIMITS.rememberedMs;
  const neverBegan = delivery.state === 'expired' && delivery.pages === '';
  if (!delivery.isPaged || neverBegan || now - delivery.openedAt >= keptMs * STAMPS_A_MS) return undefined;
  return delivery.highest > 0 ? { ...delivery, highest: 0 } : delivery;
}
