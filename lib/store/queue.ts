// The queue that all cohorts share. lib/core/queue.ts says how a request waits in it.
import type { Lane } from '../contract/steps.js';
import type { Line, PlaceClaim } from '../core/queue.js';
import { command } from '../redis/commands.js';
import { scripts } from './scripts.js';
import type { Store } from './store.js';

/** Joins a lane, or stays in it. Gives what is ahead of the request, or undefined once it holds a place. */
export async function takePlace(
  { redis, keys }: Store,
  { request, lane, places, urgent, mostWatched }: PlaceClaim,
  keepMs: number,
): Promise<Line | undefined> {
  const args = [request, Math.ceil(keepMs), lane, places, urgent ? 1 : 0, mostWatched];
  const reply = await redis.call(scripts.command('take-place', keys.queue, ...args));
  if (!reply) return undefined;
  const [ahead, heldMs, requests] = reply as [number, number[], Buffer[]];
  return { ahead, heldMs, requests: requests.map(String) };
}

/** Keeps a request's entry as it is for longer. One in another lane is dropped. */
export async function stayInLine(store: Store, request: string, lane: Lane, keepMs: number): Promise<void> {
  await takePlace(store, { request, lane, places: 0, urgent: false, mostWatched: 0 }, keepMs);
}

/** Those of these requests that are still in the queue. */
export async function stillQueued({ redis, keys }: Store, requests: readonly string[]): Promise<string[]> {
  const entries = (await redis.call(command('hmget', keys.queue, ...requests))) as unknown[];
  return requests.filter((_, at) => entries[at] !== null);
}

export async function leavePlace({ redis, keys }: Store, request: string): Promise<void> {
  await redis.call(command('hdel', keys.queue, request));
}

/** Counts the requests in the queue. It leaves out expired entries, which stay until the next request joins. */
export async function countQueue({
  redis,
  keys,
}: Store): Promise<Record<'reading' | 'running' | 'waiting', number>> {
  const reply = await redis.call(scripts.command('count-queue', keys.queue));
  const [reading, running, waiting] = reply as [number, number, number];
  return { reading, running, waiting };
}
