// What processes tell each other about the vault, in Redis: what waits to be kept, and who is there to keep it.

import { inBatches } from '../contract/batches.js';
import type { VaultStatus } from '../contract/vault.js';
import { newId } from '../core/record.js';
import { command } from '../redis/commands.js';
import type { Store } from '../store/store.js';
import { swapCommand, swapFields } from '../store/swap.js';

const TICKETS_AT_ONCE = 500;

/** What there is to keep. `all` is a sweep of everything. */
export type Unkept =
  { readonly kind: 'erased' | 'all' } | { readonly kind: 'cohort' | 'pushes'; readonly cohort: string };

export interface KeepTicket {
  readonly field: string;
  /** As it was read. Its start is the time at which the item began to wait. */
  readonly value: string;
  readonly item: Unkept;
  /** A process waits for it to be kept. */
  readonly isAwaited: boolean;
}

/** A ticket that nobody awaits is one for each item, so they do not pile up while there is no keeper. */
export async function postTicket(store: Store, item: Unkept, isAwaited = false): Promise<KeepTicket> {
  const field = JSON.stringify([isAwaited ? newId() : '', item]);
  const key = boardKey(store, 'unkept');
  const since = ((await store.redis.call(command('hget', key, field))) as Buffer | null)?.toString();
  const value = `${since ? Number.parseInt(since, 10) : Date.now()} ${newId()}`;
  await swapFields(store, key, { expected: {}, changed: { [field]: value } });
  return { field, value, item, isAwaited };
}

export async function readTickets(
  store: Store,
  which: 'awaited' | 'unawaited' | 'all' = 'all',
): Promise<KeepTicket[]> {
  const tickets: KeepTicket[] = [];
  let cursor = '0';
  do {
    const reply = await store.redis.call(
      command('hscan', boardKey(store, 'unkept'), cursor, 'COUNT', TICKETS_AT_ONCE),
    );
    const [next, page] = reply as [Buffer, Buffer[]];
    for (const [field = '', value = ''] of inBatches(page.map(String), 2)) {
      const [awaiter, item] = JSON.parse(field) as [string, Unkept];
      tickets.push({ field, value, item, isAwaited: awaiter !== '' });
    }
    cursor = String(next);
  } while (cursor !== '0');
  return tickets.filter(({ isAwaited }) => which === 'all' || isAwaited === (which === 'awaited'));
}

/** A ticket that has been posted again since it was read stays. */
export async function removeTickets(store: Store, tickets: readonly KeepTicket[]): Promise<void> {
  const key = boardKey(store, 'unkept');
  await store.redis.send(
    tickets.map(({ field, value }) =>
      swapCommand(key, { expected: { [field]: value }, changed: { [field]: undefined } }),
    ),
  );
}

export async function isPosted(store: Store, { field }: KeepTicket): Promise<boolean> {
  return (await store.redis.call(command('hexists', boardKey(store, 'unkept'), field))) === 1;
}

/** Says that a keeper looks at the tickets this often, for the next `forMs`. */
export async function announceKeeper(store: Store, everyMs: number, forMs: number): Promise<void> {
  await store.redis.call(
    swapCommand(boardKey(store, 'keeper'), { expected: {}, changed: { everyMs }, keepMs: Math.ceil(forMs) }),
  );
}

export async function withdrawKeeper(store: Store): Promise<void> {
  await store.redis.call(command('unlink', boardKey(store, 'keeper')));
}

/** How often the keeper looks. Undefined if there is none. */
export async function readKeeper(store: Store): Promise<number | undefined> {
  const everyMs = (await store.redis.call(
    command('hget', boardKey(store, 'keeper'), 'everyMs'),
  )) as Buffer | null;
  return everyMs ? Number(everyMs.toString()) : undefined;
}

export interface BoardNotes {
  readonly lastRestore?: VaultStatus['lastRestore'];
  /** When the vault was last compared with Redis, and last read in full. */
  readonly sweptAt?: number | undefined;
  readonly checkedAt?: number | undefined;
  /** Why the keeper's last try failed. */
  readonly failure?: string | undefined;
  /** For a Redis that names no vault: the head of the one whose erasures and out-pins it has been given. */
  readonly guardedAt?: string | undefined;
}

export async function readNotes(store: Store): Promise<BoardNotes> {
  const reply = (await store.redis.call(command('hgetall', boardKey(store, 'notes')))) as Buffer[];
  return Object.fromEntries(inBatches(reply.map(String), 2).map(([name, json]) => [name, JSON.parse(json!)]));
}

export async function writeNotes(store: Store, notes: BoardNotes): Promise<void> {
  const changed = Object.fromEntries(
    Object.entries(notes).map(([name, value]) => [name, JSON.stringify(value)]),
  );
  await store.redis.call(swapCommand(boardKey(store, 'notes'), { expected: {}, changed }));
}

/** `restored` is the set of cohorts that may need a reconcile after a restore, and `lock` lets one restore run. */
export function boardKey({ keys }: Store, name: 'unkept' | 'keeper' | 'notes' | 'restored' | 'lock'): string {
  return `${keys.prefix}:vault:${name}`;
}
