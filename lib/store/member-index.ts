import type { IdList } from '../blocks/diff.js';
import { assertSameLayout } from '../contract/layout.js';
import type { CohortRecord } from '../core/record.js';
import { type Command, command } from '../redis/commands.js';
import { IdCommand } from '../redis/pipeline.js';
import { registration } from './registry.js';
import type { ReadStore, Store } from './store.js';

type IndexOwner = Pick<CohortRecord, 'cohort' | 'groupType' | 'layout'>;

export function assertOwnIndex({ keys }: ReadStore, { cohort, layout }: IndexOwner): void {
  assertSameLayout(cohort, layout, keys.hostedIndex?.layout);
}

export interface IndexChange {
  readonly kind: 'add' | 'remove';
  readonly ids: IdList;
}

/** One cohort's entries in the index. */
export class MemberIndex {
  readonly #store: Store;
  readonly #cohort: string;
  readonly #prefix: Buffer;
  readonly #registration: Command;
  readonly #commands: Readonly<Record<IndexChange['kind'], IdCommand>>;

  constructor(store: Store, record: IndexOwner) {
    assertOwnIndex(store, record);
    const { cohort, groupType } = record;
    this.#store = store;
    this.#cohort = cohort;
    this.#registration = registration(store, cohort);
    this.#prefix = Buffer.from(store.keys.memberPrefix(groupType));
    this.#commands = {
      add: new IdCommand('sadd', this.#prefix, cohort),
      remove: new IdCommand('srem', this.#prefix, cohort),
    };
  }

  get cohort(): string {
    return this.#cohort;
  }

  get keyPrefix(): string {
    return this.#prefix.toString();
  }

  async write(changes: readonly IndexChange[]): Promise<void> {
    const writes = changes.map(({ kind, ids }) => ({ command: this.#commands[kind], ids }));
    // Should the server be flushed under this worker, what it writes next must not pass for nothing:
    // a cohort that is registered and has no record is rebuilt.
    await this.#store.redis.sendForEach(writes, this.#registration);
  }

  async removeFrom(keys: readonly Buffer[]): Promise<void> {
    await this.#store.redis.send(keys.map((key) => command('srem', key, this.#cohort)));
  }

  /** The ids of those index keys that name this cohort. */
  async membersAmong(keys: readonly Buffer[]): Promise<Buffer[]> {
    const replies = await this.#store.redis.send(keys.map((key) => command('sismember', key, this.#cohort)));
    return keys.filter((_, index) => replies[index] === 1).map((key) => key.subarray(this.#prefix.length));
  }

  /** The id of each of these index keys, and all the cohorts that it names. */
  async entriesOf(keys: readonly Buffer[]): Promise<{ id: Buffer; cohorts: string[] }[]> {
    const replies = (await this.#store.redis.send(keys.map((key) => command('smembers', key)))) as Buffer[][];
    return keys.map((key, at) => ({
      id: key.subarray(this.#prefix.length),
      cohorts: replies[at]!.map(String),
    }));
  }

  /** Those ids that are in no cohort yet, and so have no key. */
  async withoutKey(ids: readonly Buffer[]): Promise<Buffer[]> {
    const replies = await this.#store.redis.send(ids.map((id) => command('exists', this.#keyOf(id))));
    return ids.filter((_, index) => replies[index] === 0);
  }

  #keyOf(id: Buffer): Buffer {
    return Buffer.concat([this.#prefix, id]);
  }
}

/** The id is a stored one: see `storedId`. */
export async function readMemberships(
  { redis, keys }: ReadStore,
  groupType: string,
  id: string,
): Promise<string[]> {
  const cohorts = (await redis.call(
    command('smembers', keys.memberPrefix(groupType) + id),
  )) as Iterable<Buffer>;
  return Array.from(cohorts, String).sort();
}
