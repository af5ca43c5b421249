// The figures that the alarms on Redis watch, on CloudWatch and in Prometheus alike.
import { setTimeout as sleep } from 'node:timers/promises';
import { busySeconds, busySecondsBetween } from './busy-time.js';
import type { Info } from './info.js';
import type { Primary } from './primary.js';

const LONGEST_LAG_SECONDS = 5;

/** NaN stands for a figure that the server does not give. */
export interface Vitals {
  /** The share of maxmemory. */
  readonly memoryUsed: number;
  /** The share of the time for which the main thread was busy while it was watched. */
  readonly cpuUsed: number;
  /** These two are totals since the server started. */
  readonly cpuSeconds: number;
  readonly evictedKeys: number;
  /** Whole seconds for which a replica still lacked what the primary had when it was first asked. */
  readonly lagSeconds: number;
}

/** The primary is read once a second, as often as its replicas report: for `seconds`, and while one is behind. */
export async function readVitals(primary: Primary, signal: AbortSignal, seconds = 0): Promise<Vitals> {
  const first = await primary.info();
  const startedAt = performance.now();
  let info = first;
  const isBehind = (): boolean =>
    replicaOffsets(info).some((offset) => offset < Number(first.master_repl_offset));
  let lagSeconds = 0;
  for (let second = 1; second <= (isBehind() ? LONGEST_LAG_SECONDS : seconds); second++) {
    await sleep(1000, undefined, { signal });
    info = await primary.info();
    if (isBehind()) lagSeconds = second;
  }
  const used = Number(info.used_memory) - Number(info.mem_not_counted_for_evict ?? 0);
  return {
    memoryUsed: used / (Number(info.maxmemory) || Number.NaN),
    cpuUsed: busySecondsBetween(first, info) / ((performance.now() - startedAt) / 1000),
    cpuSeconds: busySeconds(info),
    evictedKeys: Number(info.evicted_keys),
    lagSeconds,
  };
}

/** A replica in its first sync is left out, as that is routine. */
function replicaOffsets(info: Info): number[] {
  return Object.entries(info).flatMap(([field, value = '']) => {
    const offset = /^slave\d+$/.test(field) && /state=online,offset=(\d+)/.exec(value)?.[1];
    return offset ? [Number(offset)] : [];
  });
}
