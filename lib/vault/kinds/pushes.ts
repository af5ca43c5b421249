// Pushes in the vault: one entry for each page, until the kept content holds or replaces its delivery.

import { decodeNumbers } from '../../blocks/bucket-lists.js';
import { withoutIds } from '../../blocks/changes.js';
import type { IdSieve } from '../../blocks/erased-ids.js';
import { mapAtOnce } from '../../contract/at-once.js';
import { inBatches } from '../../contract/batches.js';
import type { CohortRecord } from '../../core/record.js';
import type { DeliveryCopy } from '../../pushes/inbox/copies.js';
import { restoreDelivery } from '../../pushes/inbox/copies.js';
import { ENTRIES_AT_ONCE, findListed } from '../../pushes/inbox/inbox.js';
import { readDelivery } from '../../pushes/inbox/notes.js';
import { removeInbox } from '../../pushes/inbox/sweep.js';
import { pageKey } from '../../pushes/keys.js';
import { command } from '../../redis/commands.js';
import { readChangeBlocks } from '../../store/change-blocks.js';
import type { Store } from '../../store/store.js';
import { cohortFolder, entriesIn, entryNameOf } from '../layout.js';
import type { Shelf } from '../shelf/shelf.js';
import { jsonOf, readJson, writeChecked } from '../shelf/shelf.js';
import { Writing } from '../writing.js';

const PAGES_AT_ONCE = 16;

interface KeptPage {
  readonly copy: DeliveryCopy;
  /** Base64. */
  readonly blocks: string[];
}

/** A delivery, as the names of its pages show it. */
export interface KeptDelivery {
  /** Its id and its nonce. */
  readonly key: string;
  /** The cohort's `holdsIdsSince`, which tells the pushes from before a delete. */
  readonly since: string;
  /** 0 unless a page was kept once the delivery was listed. */
  stamp: number;
  /** The entry that knows most about the delivery. */
  describedBy: string;
  readonly pages: Map<number, string>;
  readonly names: string[];
}

export function pushesFolder(cohort: string): string {
  return `${cohortFolder(cohort)}pushes/`;
}

/** In the order of their stamps. */
export function deliveriesIn(names: readonly string[], cohort: string): KeptDelivery[] {
  const deliveries = new Map<string, KeptDelivery>();
  for (const { name, facts } of entriesIn(names, pushesFolder(cohort))) {
    const [since = '', key = '', page, stamp] = facts;
    const kept: KeptDelivery = deliveries.get(key) ?? {
      key,
      since,
      stamp: 0,
      describedBy: name,
      pages: new Map(),
      names: [],
    };
    if (Number(stamp) >= kept.stamp) Object.assign(kept, { stamp: Number(stamp), describedBy: name });
    kept.pages.set(Number(page), name);
    kept.names.push(name);
    deliveries.set(key, kept);
  }
  return [...deliveries.values()].sort((a, b) => a.stamp - b.stamp);
}

export function deliveryKeyOf({ id, entry, note }: DeliveryCopy): string {
  return `${id}-${(entry ?? note).nonce}`;
}

/** The pages of a delivery that the vault lacks. If it lacks only the stamp, one page is written again with that. */
export function pagesLacking({ entry, note }: DeliveryCopy, kept: KeptDelivery | undefined): number[] {
  const pages = decodeNumbers((entry ?? note).pages);
  const lacking = pages.filter((page) => !kept?.pages.has(page));
  return lacking.length === 0 && entry && !kept?.stamp ? pages.slice(0, 1) : lacking;
}

/** Says whether Redis still had them all. */
export async function keepPages(
  writing: Writing,
  record: CohortRecord,
  pages: readonly (readonly [copy: DeliveryCopy, page: number])[],
  sieve: IdSieve | undefined,
): Promise<boolean> {
  const { store, position } = writing;
  const { cohort, holdsIdsSince = '' } = record;
  const found = await mapAtOnce(pages, PAGES_AT_ONCE, async ([copy, page]) => {
    const blocks = await readChangeBlocks(
      store,
      pageKey(store, cohort, copy.id, (copy.entry ?? copy.note).nonce, page),
    );
    const name = entryNameOf(pushesFolder(cohort), position, [
      holdsIdsSince,
      deliveryKeyOf(copy),
      page,
      copy.entry?.stamp ?? 0,
    ]);
    if (blocks) await writing.put(name, encodePage(copy, blocks, sieve));
    return blocks !== undefined;
  });
  return !found.includes(false);
}

/** Writes afresh, under the same names, the pages that have an erased id. */
export async function purgePages(
  shelf: Shelf,
  deliveries: readonly KeptDelivery[],
  sieve: IdSieve,
): Promise<void> {
  await mapAtOnce(
    deliveries.flatMap(({ names }) => names),
    PAGES_AT_ONCE,
    async (name) => {
      const { copy, blocks } = await readPage(shelf, name);
      if (blocks.some((block) => withoutIds(block, sieve.has).dropped > 0))
        await writeChecked(shelf, name, encodePage(copy, blocks, sieve));
    },
  );
}

/** Whether Redis has every page of these deliveries. */
export async function isInRedis(
  store: Store,
  cohort: string,
  deliveries: readonly KeptDelivery[],
): Promise<boolean> {
  for (const batch of inBatches(deliveries, ENTRIES_AT_ONCE)) {
    const found = await Promise.all(
      batch.map(async ({ key, stamp, pages }) => {
        const [id = '', nonce = ''] = key.split('-');
        const isKnown =
          stamp > 0
            ? await findListed(store, cohort, id)
            : ((await readDelivery(store, { cohort, id })) ?? (await findListed(store, cohort, id)));
        const stored = await store.redis.send(
          [...pages.keys()].map((page) => command('exists', pageKey(store, cohort, id, nonce, page))),
        );
        return isKnown !== undefined && !stored.includes(0);
      }),
    );
    if (found.includes(false)) return false;
  }
  return true;
}

/** Writes the inbox afresh. Whatever else it had was never answered for, so its sender will repeat it. */
export async function restoreInbox(
  store: Store,
  shelf: Shelf,
  cohort: string,
  deliveries: readonly KeptDelivery[],
): Promise<void> {
  await removeInbox(store, cohort);
  for (const { describedBy, pages } of deliveries) {
    const described = await readPage(shelf, describedBy);
    async function* eachPage(): AsyncGenerator<[number, Buffer[]]> {
      for (const [page, name] of pages)
        yield [page, (name === describedBy ? described : await readPage(shelf, name)).blocks];
    }
    await restoreDelivery(store, cohort, asFarAsKept(described.copy, pages.size), eachPage());
  }
}

/** A delivery of which the vault lacks a page is still arriving, as that page was never answered for. */
function asFarAsKept(copy: DeliveryCopy, pagesKept: number): DeliveryCopy {
  const total = decodeNumbers((copy.entry ?? copy.note).pages).length;
  if (!copy.entry || pagesKept >= total) return copy;
  const { id, nonce, isList, pages, ids, bytes, time, stamp } = copy.entry;
  const note = {
    nonce,
    isList,
    pages,
    ids,
    bytes,
    time,
    total,
    highest: total,
    openedAt: copy.openedAt || stamp,
  };
  return { id, note: { ...note, state: 'open', isPaged: true } };
}

function encodePage(copy: DeliveryCopy, blocks: readonly Buffer[], sieve: IdSieve | undefined): Buffer[] {
  const kept = blocks.map((block) => (sieve ? withoutIds(block, sieve.has).block : block).toString('base64'));
  return jsonOf({ copy, blocks: kept } satisfies KeptPage);
}

async function readPage(shelf: Shelf, name: string): Promise<{ copy: DeliveryCopy; blocks: Buffer[] }> {
  const { copy, blocks } = await readJson<KeptPage>(shelf, name);
  return { copy, blocks: blocks.map((block) => Buffer.from(block, 'base64')) };
}
