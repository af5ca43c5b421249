import * as z from 'zod';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { groupTypeSchema } from '../contract/names.js';
import { command } from '../redis/commands.js';
import { Scripts } from '../redis/scripts.js';
import type { Store } from '../store/store.js';
import { isSwapped, swapCommand } from '../store/swap.js';
import { type Heading, headingJson } from './body.js';
import type { ProxyKeys } from './proxy-keys.js';

/** The proxy's own grace for a retired version, in which a download that has begun can end. */
export const RETIRED_MS = 120_000;
const OWNER = 'cohort-sync:';

const scripts = new Scripts<'take-lock' | 'drop-lock'>(import.meta.url);

const headingSchema = z.object({
  cohortId: z.string(),
  groupType: groupTypeSchema,
  lastModified: z.int(),
  size: z.int(),
});

export interface ProxyDescription {
  /** As stored. Empty when there is none. */
  readonly text: string;
  /** Absent too when the text cannot be decoded. */
  readonly heading: Heading | undefined;
}

/** `loading` is a holder that will let go, and `foreign` is cohort-sync under another prefix. */
export type LockState = 'free' | 'ours' | 'loading' | 'foreign';

/** One cohort's lock and description among the keys of Amplitude's evaluation-proxy. */
export class ProxyCohort {
  readonly store: Store;
  readonly keys: ProxyKeys;
  readonly id: string;
  readonly #owner: string;

  constructor(store: Store, keys: ProxyKeys, id: string) {
    this.store = store;
    this.keys = keys;
    this.id = id;
    this.#owner = OWNER + store.keys.prefix;
  }

  async lockState(): Promise<LockState> {
    const holder = (await this.store.redis.call(command('get', this.keys.lock(this.id)))) as Buffer | null;
    if (!holder) return 'free';
    if (String(holder) === this.#owner) return 'ours';
    return String(holder).startsWith(OWNER) ? 'foreign' : 'loading';
  }

  /** By default with no TTL, so that it cannot lapse between refreshes, however far apart they are. */
  takeLock(holder = this.#owner, ms = 0): Promise<boolean> {
    return this.store.redis.callReplicated(
      scripts.command('take-lock', this.keys.lock(this.id), holder, ms),
      isOne,
    );
  }

  dropLock(holder = this.#owner): Promise<boolean> {
    return this.store.redis.callReplicated(
      scripts.command('drop-lock', this.keys.lock(this.id), holder),
      isOne,
    );
  }

  async description(): Promise<ProxyDescription> {
    const stored = await this.store.redis.call(command('hget', this.keys.descriptions, this.id));
    const text = (stored as Buffer | null)?.toString() ?? '';
    try {
      return { text, heading: headingSchema.parse(JSON.parse(text)) };
    } catch {
      return { text, heading: undefined };
    }
  }

  /** Replaces the description that was `seen`. With no heading, it removes it. */
  async describe(seen: ProxyDescription, heading: Heading | undefined): Promise<void> {
    const text = heading ? headingJson(heading) : '';
    if (text === seen.text) return;
    // By compare-and-swap, so that a Lambda left over from an old execution cannot put an old one back.
    const swap = { expected: { [this.id]: seen.text }, changed: { [this.id]: text || undefined } };
    if (isSwapped(await this.store.redis.call(swapCommand(this.keys.descriptions, swap)))) return;
    if ((await this.description()).text === text) return;
    throw new CohortSyncError(
      'RedisUnavailable',
      `The proxy's description of cohort ${quoted(this.id)} changed while it was being replaced. Try again.`,
    );
  }

  /** At once, and never by a TTL: the expiry of a large set blocks its shard. */
  async unlinkMembers(groupType: string, copies: readonly number[]): Promise<void> {
    await this.store.redis.send(
      copies.map((lastModified) => command('unlink', this.keys.members(this.id, groupType, lastModified))),
    );
  }

  async retireBlobs(copies: readonly number[]): Promise<void> {
    await this.store.redis.send(
      copies.map((lastModified) =>
        command('pexpire', this.keys.blob(this.id, lastModified), RETIRED_MS, 'LT'),
      ),
    );
  }
}

function isOne(reply: unknown): boolean {
  return reply === 1;
}
