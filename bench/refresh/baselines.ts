// node baselines.ts <method> <redis url> <file> <version>
// The two designs that cohort-sync replaces. Each stores a version as one set.

import { createReadStream } from 'node:fs';
import { Cluster, type Redis } from 'ioredis';
import { inBatches } from '../../lib/contract/batches.js';
import { COHORT, connect, INDEX_PREFIX } from './target.js';

const BATCH = 1000;
const BATCHES_IN_FLIGHT = 4;
const IDS_A_PARTITION = 2_000_000;

type Client = Redis | Cluster;
type Batches = AsyncIterable<string[]> | Iterable<string[]>;

/** SDIFFSTORE needs its keys in one slot. */
function setKey(name: string | number): string {
  return `baseline:{${COHORT}}:${name}`;
}

async function* fileBatches(path: string): AsyncGenerator<string[]> {
  let rest = '';
  for await (const text of createReadStream(path, { encoding: 'utf8', highWaterMark: 1 << 18 })) {
    const lines = (rest + text).split('\n');
    rest = lines.pop()!;
    yield* inBatches(lines, BATCH);
  }
}

/** Keeps the server busy while the next batches are prepared. */
async function overlapped(batches: Batches, send: (ids: string[]) => Promise<unknown>): Promise<void> {
  const inFlight: Promise<unknown>[] = [];
  for await (const ids of batches) {
    if (ids.length > 0 && inFlight.push(send(ids)) >= BATCHES_IN_FLIGHT) await inFlight.shift();
  }
  await Promise.all(inFlight);
}

async function writeIndex(client: Client, change: 'sadd' | 'srem', ids: readonly string[]): Promise<void> {
  // A cluster client pipelines by itself, node by node.
  if (client instanceof Cluster) {
    await Promise.all(ids.map((id) => client[change](INDEX_PREFIX + id, COHORT)));
    return;
  }
  const pipeline = client.pipeline();
  for (const id of ids) pipeline[change](INDEX_PREFIX + id, COHORT);
  for (const [error] of (await pipeline.exec())!) if (error) throw error;
}

function scan(client: Client, key: string): AsyncIterable<string[]> {
  return client.sscanStream(key, { count: BATCH });
}

async function sdiffstore(client: Client, from: string, to: string): Promise<void> {
  const [added, removed] = [setKey('added'), setKey('removed')];
  await client.sdiffstore(added, to, from);
  await client.sdiffstore(removed, from, to);
  await overlapped(scan(client, added), (ids) => writeIndex(client, 'sadd', ids));
  await overlapped(scan(client, removed), (ids) => writeIndex(client, 'srem', ids));
  await client.unlink(added, removed);
}

function hash(id: string): number {
  let value = 0;
  for (let at = 0; at < id.length; at++) value = (Math.imul(value, 31) + id.charCodeAt(at)) | 0;
  return value >>> 0;
}

async function rescan(client: Client, from: string, to: string): Promise<void> {
  const partitions = Math.ceil(Math.max(await client.scard(from), await client.scard(to)) / IDS_A_PARTITION);
  for (let partition = 0; partition < partitions; partition++) {
    // One table for both scans, which run side by side: bit 1 is the old version and bit 2 the new.
    const sides = new Map<string, number>();
    const collect = async (key: string, side: number): Promise<void> => {
      for await (const ids of scan(client, key)) {
        for (const id of ids)
          if (hash(id) % partitions === partition) sides.set(id, (sides.get(id) ?? 0) | side);
      }
    };
    await Promise.all([collect(from, 1), collect(to, 2)]);

    const [removed, added]: [string[], string[]] = [[], []];
    for (const [id, side] of sides) if (side !== 3) (side === 1 ? removed : added).push(id);
    await overlapped(inBatches(added, BATCH), (ids) => writeIndex(client, 'sadd', ids));
    await overlapped(inBatches(removed, BATCH), (ids) => writeIndex(client, 'srem', ids));
  }
}

const [method, url, file, version] = process.argv.slice(2) as [string, string, string, string];
const client = await connect(url);
const [from, to] = [setKey(Number(version) - 1), setKey(version)];

if (version === '0') {
  await overlapped(fileBatches(file), (ids) =>
    Promise.all([client.sadd(to, ids), writeIndex(client, 'sadd', ids)]),
  );
} else {
  await overlapped(fileBatches(file), (ids) => client.sadd(to, ids));
  await (method === 'rescan' ? rescan : sdiffstore)(client, from, to);
  await client.unlink(from);
}
client.disconnect();
