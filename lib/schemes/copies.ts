// A group type's id scheme is kept in three copies, far apart in the slots, so that it outlives a shard.
// The first copy decides races, and the newest scheme among them counts.

import { type IdScheme, idSchemeSchema } from '../contract/id-scheme.js';
import { newId } from '../core/record.js';
import { command } from '../redis/commands.js';
import { SLOT_COUNT, tagForSlot } from '../redis/slots.js';
import { Keys } from '../store/keys.js';
import { confirmReplicated, type ReadStore, type Store } from '../store/store.js';
import { isSwapped, swapCommand, swapFields } from '../store/swap.js';

/** How long a reader may go by a scheme that it has read. Nothing is loaded in a new one until that is over. */
export const SCHEME_TRUSTED_MS = 1000;

const COPIES = 3;
const COHORT_FIELD = 'cohort:';

export interface StoredScheme {
  readonly scheme: IdScheme;
  /** When it was fixed. It rises with each scheme that the group type has. */
  readonly since: number;
  /** No reader still goes by an earlier scheme. */
  readonly settled: boolean;
}

export interface SchemeCopy extends StoredScheme {
  readonly revision: string;
}

/** One promise for each copy. */
export function readEachCopy(
  { redis, keys }: ReadStore,
  groupType: string,
): Promise<SchemeCopy | undefined>[] {
  return copyKeys(keys, groupType).map(async (key) => {
    const reply = await redis.call(command('hmget', key, 'scheme', 'since', 'settled', 'revision'));
    const [scheme, since, settled, revision = ''] = (reply as (Buffer | null)[]).map((value) =>
      value?.toString(),
    );
    if (scheme === undefined) return undefined;
    return {
      scheme: idSchemeSchema.parse(JSON.parse(scheme)),
      since: Number(since),
      settled: settled === since,
      revision,
    };
  });
}

export function newestOf<Copy extends { since: number }>(
  copies: readonly (Copy | undefined)[],
): Copy | undefined {
  return copies.filter((copy) => copy !== undefined).sort((a, b) => b.since - a.since)[0];
}

/** The cohorts that have claimed the scheme. The registry lists them too, but it is on one shard. */
export async function readClaimants({ redis, keys }: Store, groupType: string): Promise<string[]> {
  const copies = await redis.send(copyKeys(keys, groupType).map((key) => command('hgetall', key)));
  const fields = (copies as Buffer[][]).flatMap((copy) => copy.filter((_, at) => at % 2 === 0).map(String));
  return fields
    .filter((name) => name.startsWith(COHORT_FIELD))
    .map((name) => name.slice(COHORT_FIELD.length));
}

export interface Claim {
  readonly groupType: string;
  readonly cohort: string | undefined;
  readonly stored: StoredScheme;
}

/** Writes all copies, unless the first has changed since it was `read`. They are on the replicas when it resolves. */
export async function swapScheme(store: Store, claim: Claim, read: SchemeCopy | undefined): Promise<boolean> {
  const [first, ...others] = copyKeys(store.keys, claim.groupType);
  if (
    !(await swapFields(store, first!, { expected: { revision: read?.revision }, changed: fieldsOf(claim) }))
  )
    return false;
  await Promise.all(others.map((key) => writeUnlessNewer(store, key, claim)));
  await confirmReplicated(store);
  return true;
}

/** Notes that no reader goes by an earlier scheme, once this one has been in all copies for `SCHEME_TRUSTED_MS`. */
export async function markSettled(store: Store, claim: Claim): Promise<void> {
  const settled = { ...claim, stored: { ...claim.stored, settled: true } };
  await Promise.all(
    copyKeys(store.keys, claim.groupType).map((key) => writeUnlessNewer(store, key, settled)),
  );
}

async function writeUnlessNewer({ redis }: Store, key: string, claim: Claim): Promise<void> {
  for (;;) {
    const since = ((await redis.call(command('hget', key, 'since'))) as Buffer | null)?.toString();
    if (Number(since ?? 0) > claim.stored.since) return;
    if (isSwapped(await redis.call(swapCommand(key, { expected: { since }, changed: fieldsOf(claim) }))))
      return;
  }
}

function fieldsOf({ cohort, stored }: Claim): Record<string, string | number> {
  return {
    scheme: JSON.stringify(stored.scheme),
    since: stored.since,
    revision: newId(),
    ...(cohort !== undefined && { [COHORT_FIELD + cohort]: '' }),
    ...(stored.settled && { settled: stored.since }),
  };
}

/** The keys of the scheme's copies. There is one in the middle of each third of the slots. */
export function copyKeys({ prefix }: Keys, groupType: string): string[] {
  return Array.from({ length: COPIES }, (_, index) => {
    const tag = tagForSlot(Math.floor(((index + 0.5) * SLOT_COUNT) / COPIES));
    return `${prefix}:scheme:{${tag}}:${groupType}`;
  });
}

/** Puts a scheme back in each copy that does not have a newer one. */
export async function restoreScheme(store: Store, claim: Claim): Promise<void> {
  await Promise.all(copyKeys(store.keys, claim.groupType).map((key) => writeUnlessNewer(store, key, claim)));
}
