// What a user can see and do with a command and a plain Redis client. It uses none of the product's code.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, type Server, temporaryFolder } from '../../scripts/servers/index.js';
import type { Result } from '../support/process.js';

export type Redis = Server | Cluster;
export type Cli = (args: string[]) => Promise<Result>;

/** `count` ids, from `user-<first>` up. */
export function ids(first: number, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `user-${first + index}`);
}

/** A new file of one id a line. */
export function fileOf(members: readonly string[]): string {
  const path = join(temporaryFolder(), 'ids.txt');
  writeFileSync(path, members.map((id) => `${id}\n`).join(''));
  return path;
}

/** What a command prints with `--json`. It throws if the exit code is not the expected one. */
export async function jsonOf(cli: Cli, redis: Redis, args: string[], expectedExitCode = 0) {
  const { exitCode, stdout, stderr } = await cli([...args, '--redis', redis.url, '--json', '--yes']);
  if (exitCode !== expectedExitCode) {
    throw new Error(`${args.join(' ')} ended with exit code ${exitCode}:\n${stdout}${stderr}`);
  }
  return JSON.parse(stdout);
}

async function onPrimaries<T>(redis: Redis, ask: (client: Server['client']) => Promise<T>): Promise<T[]> {
  const primaries = 'primaries' in redis ? await redis.primaries() : [redis];
  return Promise.all(primaries.map(({ client }) => ask(client)));
}

export async function flush(redis: Redis): Promise<void> {
  await onPrimaries(redis, (client) => client.flushall());
}

export async function keysLike(redis: Redis, pattern: string): Promise<string[]> {
  return (await onPrimaries(redis, (client) => client.keys(pattern))).flat().sort();
}

/** Who an index says is in a cohort, sorted. An index key is `start` followed by the id. */
export async function indexed(redis: Redis, cohort: string, start = 'cs:m:User:'): Promise<string[]> {
  const keys = await keysLike(redis, `${start}*`);
  const flags = await Promise.all(keys.map((key) => redis.client.sismember(key, cohort)));
  return keys.filter((_, at) => flags[at]).map((key) => key.slice(start.length));
}

/** Runs `work`, and counts the SCANs that the servers answer meanwhile. A rebuild cannot do without them. */
export async function countingScans<T>(
  redis: Redis,
  work: () => Promise<T>,
): Promise<{ value: T; scans: number }> {
  await onPrimaries(redis, (client) => client.config('RESETSTAT'));
  const value = await work();
  const stats = await onPrimaries(redis, (client) => client.info('commandstats'));
  const calls = stats.map((text) => Number(/^cmdstat_scan:calls=(\d+)/m.exec(text)?.[1] ?? 0));
  return { value, scans: calls.reduce((total, count) => total + count) };
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}
