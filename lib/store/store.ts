import type { ConfiguredSchemes } from '../contract/id-scheme.js';
import type { VaultChoice } from '../contract/vault.js';
import { Connection } from '../redis/connection.js';
import type { Endpoint } from '../redis/endpoint.js';
import { type HostedIndex, Keys } from './keys.js';
import { scripts } from './scripts.js';

/** Where cohorts are kept. */
export interface StoreLocation {
  readonly endpoint: Endpoint;
  readonly prefix: string;
  readonly hostedIndex?: HostedIndex | undefined;
  readonly schemeOptions?: ConfiguredSchemes | undefined;
  /** Absent when Redis is trusted. */
  readonly vault?: VaultChoice | undefined;
}

export interface Store extends ReadStore {
  readonly location: StoreLocation;
  readonly redis: Connection;
}

/** Enough to read a stored version, on any client. */
export interface ReadStore {
  readonly redis: Pick<Connection, 'call' | 'clustered' | 'shardOf'>;
  readonly keys: Keys;
  /** Absent when nothing has been said of any scheme. */
  readonly schemeOptions?: ConfiguredSchemes | undefined;
}

/** How long work may take to wind down after its signal, before its sockets are dropped. */
const WIND_DOWN_MS = 1500;

/** Opens connections for one piece of work, and always closes them. */
export async function withStore<T>(
  location: StoreLocation,
  work: (store: Store) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  signal?.throwIfAborted();
  const redis = new Connection(location.endpoint);
  let windDown: NodeJS.Timeout | undefined;
  const onAbort = (): void => {
    windDown = setTimeout(() => redis.close(signal?.reason), WIND_DOWN_MS);
  };
  signal?.addEventListener('abort', onAbort);
  try {
    await redis.open();
    const { prefix, hostedIndex, schemeOptions } = location;
    return await work({ location, redis, keys: new Keys(prefix, hostedIndex), schemeOptions });
  } finally {
    signal?.removeEventListener('abort', onAbort);
    clearTimeout(windDown);
    redis.close();
  }
}

/** A step takes a replica for a failover, and retries. A person who gave its URL should hear at once. */
export async function refuseReplica({ redis }: Store): Promise<void> {
  for (const { primary } of await redis.primaries()) primary.refuseReplica();
}

/** Resolves once a failover can no longer undo anything that this store has written or read. */
export function confirmReplicated({ redis, keys }: Store): Promise<void> {
  return redis.confirm((slot) => scripts.command('touch', keys.touch(slot)));
}
