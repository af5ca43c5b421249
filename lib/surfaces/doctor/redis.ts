import { type Diagnosis, type Finding, failed, ok, verdictOf } from '../../contract/doctor.js';
import type { Endpoint } from '../../redis/endpoint.js';
import type { Primary } from '../../redis/primary.js';
import type { Keys } from '../../store/keys.js';
import { readRejectedConfig } from '../../store/rejected-config.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import { checkReaderCommands, checkWriterCommands, checkWrites } from './commands.js';
import { checkEviction, checkMemory, checkRoundTrip, checkWait } from './health.js';
import { examineVault } from './vault.js';

const WORST_FIRST: readonly Diagnosis['status'][] = ['failed', 'warning', 'ok'];

/** Tries what a refresh needs, and then what a reader does, which may have a login of its own. */
export async function examineRedis(
  location: StoreLocation,
  reader: Endpoint = location.endpoint,
): Promise<Finding[]> {
  const findings = await loggedIn('login', location, examineForRefresh);
  const isUnreachable = findings[0]!.status === 'failed' && reader === location.endpoint;
  if (isUnreachable) return findings;
  const forReader = await loggedIn('reader', { ...location, endpoint: reader }, async (store) => [
    await onEveryPrimary(store, 'reader', checkReaderCommands),
  ]);
  return [...findings, ...forReader];
}

function loggedIn(
  check: string,
  location: StoreLocation,
  examine: (store: Store) => Promise<Finding[]>,
): Promise<Finding[]> {
  return withStore(location, examine).catch((error: unknown) => [{ check, ...verdictOf(error) }]);
}

async function examineForRefresh(store: Store): Promise<Finding[]> {
  const login = { check: 'login', ...(await describeServer(store)) };
  const writes = await onEveryPrimary(store, 'writes', checkWrites);
  const canWrite = writes.status === 'ok';
  // The other checks say why a read is refused.
  const rejection = canWrite && (await readRejectedConfig(store).catch(() => undefined));
  return [
    login,
    writes,
    ...(canWrite ? [await onEveryPrimary(store, 'WAIT', checkWait)] : []),
    await onEveryPrimary(store, 'eviction', checkEviction),
    await onEveryPrimary(store, 'memory', checkMemory),
    await onEveryPrimary(store, 'round trip', checkRoundTrip),
    { check: 'vault', ...(await examineVault(store).catch(verdictOf)) },
    // It leaves a transaction open, so nothing can be read after it.
    ...(canWrite ? [await onEveryPrimary(store, 'commands', checkWriterCommands)] : []),
    ...(rejection ? [{ check: 'config', ...failed(rejection) }] : []),
  ];
}

async function describeServer({ redis, location }: Store): Promise<Diagnosis> {
  const primaries = await redis.primaries();
  const { primary } = primaries[0]!;
  const info = await primary.info();
  const engine = info.valkey_version ? `Valkey ${info.valkey_version}` : `Redis ${info.redis_version}`;
  const shape = primary.clustered ? `a cluster of ${primaries.length} shard(s)` : 'a single server';
  return ok(`${engine}, ${shape}, ${location.endpoint.tls ? 'with' : 'without'} TLS.`);
}

/** The worst verdict stands for all. */
async function onEveryPrimary(
  { redis, keys }: Store,
  check: string,
  examine: (primary: Primary, keys: Keys) => Promise<Diagnosis>,
): Promise<Finding> {
  const verdicts = await Promise.all(
    (await redis.primaries()).map(({ primary }) => examine(primary, keys).catch(verdictOf)),
  );
  const [worst, ...alike] = WORST_FIRST.map((status) =>
    verdicts.filter((each) => each.status === status),
  ).find(({ length }) => length > 0)!;
  const more =
    alike.length > 0 && worst!.status !== 'ok' ? ` (${alike.length + 1} shards have this problem.)` : '';
  return { check, status: worst!.status, detail: worst!.detail + more };
}
