import { createHash } from 'node:crypto';
import { CohortSyncError } from '../contract/errors.js';
import { ownLine, type Primary } from '../redis/primary.js';
import { startingWith } from './keys.js';
import type { Store } from './store.js';

const KEYS_A_PAGE = 500;

/** How far a scan of the keyspace has come. A cursor means something only to the process that gave it. */
export interface ScanPosition {
  /** The id of the topology, under the name by which records store it. */
  readonly layout: string;
  readonly primary: number;
  readonly cursor: string;
}

export interface Topology {
  /** Changes when a primary is replaced or restarted, or a slot moves. */
  readonly id: string;
  readonly migrating: boolean;
}

export interface KeyPage {
  readonly keys: Buffer[];
  /** Undefined after the last page. */
  readonly next: ScanPosition | undefined;
}

export async function readTopology({ redis }: Store): Promise<Topology> {
  const shards = await Promise.all((await redis.primaries()).map(({ primary }) => identify(primary)));
  return {
    id: createHash('sha256').update(JSON.stringify(shards)).digest('hex').slice(0, 16),
    migrating: shards.flat().some((field) => field.startsWith('[')),
  };
}

export function startOf(topology: Topology): ScanPosition {
  return { layout: topology.id, primary: 0, cursor: '0' };
}

/** The keys whose names start with `prefix`, primary by primary. A key may come twice. */
export function scanKeys(
  store: Store,
  prefix: string,
  from: ScanPosition,
  type?: string,
): AsyncGenerator<KeyPage> {
  return scanMatching(store, startingWith(prefix), from, type);
}

export async function* scanMatching(
  { redis }: Store,
  pattern: string,
  from: ScanPosition,
  type?: string,
): AsyncGenerator<KeyPage> {
  const primaries = await redis.primaries();
  const filter = ['MATCH', pattern, 'COUNT', KEYS_A_PAGE, ...(type ? ['TYPE', type] : [])];

  let next: ScanPosition | undefined = from;
  while (next) {
    const at: ScanPosition = next;
    const { primary } = primaries[at.primary]!;
    const [cursor, keys] = (await primary.call('scan', at.cursor, ...filter)) as [Buffer, Buffer[]];
    const index = String(cursor) === '0' ? at.primary + 1 : at.primary;
    next = index < primaries.length ? { ...at, primary: index, cursor: String(cursor) } : undefined;
    yield { keys, next };
  }
}

export function slotsMoved(): CohortSyncError {
  return new CohortSyncError(
    'RedisUnavailable',
    'The index cannot be scanned while the cluster is moving slots. Try again when resharding has ended.',
  );
}

async function identify(primary: Primary): Promise<string[]> {
  const { run_id: process = '', role = '' } = await primary.info();
  if (!primary.clustered) return [process, role];
  const [, , , , , , epoch = '', , ...slots] = ownLine(await primary.clusterNodes());
  return [process, role, epoch, ...slots];
}
