// Every shard has a *seal*, which names the prefix's vault and shows how far the shard has come. A sequence number
// is *issued* to every seal after each decision, and then *confirmed*. So a shard has lost decisions if its seal is
// missing, is below what another has confirmed, or is below the vault's head.

import * as z from 'zod';
import { CohortSyncError } from '../contract/errors.js';
import { command } from '../redis/commands.js';
import { Primary } from '../redis/primary.js';
import { Scripts } from '../redis/scripts.js';
import { markerTags } from '../store/keys.js';
import type { Store } from '../store/store.js';
import { confirmReplicated } from '../store/store.js';
import { isSwapped, swapCommand } from '../store/swap.js';
import type { VaultPosition } from './layout.js';

const vaultScripts = new Scripts<'raise-seal'>(import.meta.url);

const sealedSchema = z.object({
  id: z.string(),
  epoch: z.number(),
  location: z.string(),
  host: z.string().optional(),
  isDefault: z.boolean(),
  keepsAllMembers: z.boolean(),
  /** The ids of the vaults that it has taken over from. */
  replaces: z.array(z.string()),
  /** Present while a restore is under way, or after one has died. */
  restoring: z.string().optional(),
});
export type Sealed = z.infer<typeof sealedSchema>;

export interface Seals {
  /** What the newest seal says. */
  readonly sealed: Sealed;
  readonly text: string;
  /** What every shard has been issued, and the highest number on any. */
  readonly issued: number;
  readonly highest: number;
  /** The shards agree, so as far as they can tell, none has lost anything. */
  readonly agree: boolean;
}

export class ShardLostDecisions extends CohortSyncError {
  constructor() {
    super(
      'RedisUnavailable',
      'Redis has lost data meanwhile, or is being restored from the vault. Try again.',
    );
  }
}

/** Undefined if the prefix names no vault. */
export async function readSeals(store: Store): Promise<Seals | undefined> {
  const first = await readEach(store);
  const confirmed = Math.max(...first.map((seal) => seal.confirmed));
  // A number may have been issued and confirmed between the replies of two shards.
  const seals = first.every(({ issued }) => issued >= confirmed) ? first : await readEach(store);
  const [newest] = seals
    .flatMap(({ text }) => (text ? [{ text, sealed: sealedSchema.parse(JSON.parse(text)) }] : []))
    .sort((a, b) => b.sealed.epoch - a.sealed.epoch);
  if (!newest) return undefined;
  const numbers = seals.map(({ issued }) => issued);
  const issued = Math.min(...numbers);
  const agree =
    !newest.sealed.restoring && issued >= confirmed && seals.every(({ text }) => text === newest.text);
  return { ...newest, issued, highest: Math.max(...numbers), agree };
}

/** Gives the next position. From then on, a shard that goes back to before this moment is noticed. */
export async function takePosition(store: Store, { sealed, text, issued }: Seals): Promise<VaultPosition> {
  const raise = async (keys: readonly string[], field: string, to: number | ''): Promise<number> => {
    const replies = await store.redis.send(
      keys.map((key) => vaultScripts.command('raise-seal', key, text, issued, field, to)),
    );
    if (replies.includes(null)) throw new ShardLostDecisions();
    return replies[0] as number;
  };
  const keys = await sealKeys(store);
  const sequence = await raise(keys.slice(0, 1), 'issued', '');
  await raise(keys.slice(1), 'issued', sequence);
  // An ordinary failover must not look like a loss.
  await confirmReplicated(store);
  if (keys.length > 1) await raise(keys, 'confirmed', sequence);
  return { epoch: sealed.epoch, sequence };
}

/** What was read from Redis since these seals were is not the state of an emptied shard. */
export async function assertSealsHold(store: Store, { text, issued }: Seals): Promise<void> {
  const now = await readSeals(store);
  if (now?.text !== text || !now.agree || now.issued < issued) throw new ShardLostDecisions();
}

/** Writes every seal. With `after`, only where that is still there, which shows that the shard has not been wiped since. */
export async function writeSeals(
  store: Store,
  sealed: Sealed | undefined,
  sequence: number,
  after?: Sealed,
): Promise<void> {
  const changed = {
    vault: sealed && JSON.stringify(sealed),
    issued: sealed && sequence,
    confirmed: sealed && sequence,
  };
  const expected = after ? { vault: JSON.stringify(after) } : {};
  await confirmReplicated(store);
  const replies = await store.redis.send(
    (await sealKeys(store)).map((key) => swapCommand(key, { expected, changed })),
  );
  if (!replies.every(isSwapped)) throw new ShardLostDecisions();
  await confirmReplicated(store);
}

async function readEach(
  store: Store,
): Promise<{ text: string | undefined; issued: number; confirmed: number }[]> {
  const keys = store.redis.onePerShard(await sealKeys(store));
  const replies = await store.redis.send(
    keys.map((key) => command('hmget', key, 'vault', 'issued', 'confirmed')),
  );
  return (replies as (Buffer | null)[][]).map(([text, issued, confirmed]) => ({
    text: text?.toString(),
    issued: Number(issued?.toString() ?? 0),
    confirmed: Number(confirmed?.toString() ?? 0),
  }));
}

/** A cluster has one in each marker's slot, so that every shard has one however slots move. */
async function sealKeys({ redis, keys }: Store): Promise<string[]> {
  const [{ primary }] = (await redis.primaries()) as [{ primary: Primary; share: number }];
  return markerTags()
    .slice(0, primary.clustered ? undefined : 1)
    .map((tag) => `${keys.prefix}:seal:{${tag}}`);
}

/** Redis lacks something that the vault has, though the seals are in order. */
export class LostKeys extends ShardLostDecisions {}
