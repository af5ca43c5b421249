import { inBatches } from '../contract/batches.js';
import { type Command, command } from '../redis/commands.js';
import { scanSet } from './scan.js';
import { scripts } from './scripts.js';
import type { ReadStore, Store } from './store.js';

/** The records of this many cohorts come to a megabyte or two, and their markers in one slot to a short MGET. */
const COHORTS_AT_ONCE = 100;

export function registration({ keys }: Store, cohort: string): Command {
  return scripts.command('register', keys.registry, cohort);
}

/** Returns whether the cohort was registered. */
export function unregister({ redis, keys }: Store, cohort: string): Promise<boolean> {
  return redis.callReplicated(command('srem', keys.registry, cohort), (reply) => reply === 1);
}

export async function isRegistered({ redis, keys }: Store, cohort: string): Promise<boolean> {
  return (await redis.call(command('sismember', keys.registry, cohort))) === 1;
}

export function listCohorts(store: ReadStore): Promise<string[]> {
  return cohortsIn(store, store.keys.registry);
}

export async function cohortsIn(store: ReadStore, key: string): Promise<string[]> {
  const cohorts = new Set<string>();
  for await (const page of scanSet(store, key, 500)) {
    for (const cohort of page) cohorts.add(String(cohort));
  }
  return [...cohorts].sort();
}

/** Splits a list of cohorts into as many as one round trip should ask about. */
export function inCohortBatches<T>(cohorts: readonly T[]): T[][] {
  return inBatches(cohorts, COHORTS_AT_ONCE);
}
