import { BUSY_SECTIONS, busySecondsBetween } from './busy-time.js';
import type { Connection } from './connection.js';
import type { Info } from './info.js';

/** The kernel counts CPU time in ticks, so one short interval says little. */
const WEIGHT_OF_THE_PAST = 0.7;

interface Readings {
  readonly at: number;
  readonly info: Info;
  /** Sums over the intervals so far, in which the older ones fade. */
  readonly busyMs: number;
  readonly spanMs: number;
}

/** Follows how busy the servers' main threads are, as those run every command. */
export class LoadGauge {
  readonly #redis: Connection;
  readonly #servers = new Map<string, Readings>();

  constructor(redis: Connection) {
    this.#redis = redis;
  }

  /**
   * The share of a core that the busiest server in use has used of late, in one round trip. Undefined the
   * first time. A server that does not report its busy time counts as idle.
   */
  async read(): Promise<number | undefined> {
    const infos = await this.#redis.infoOfUsed(BUSY_SECTIONS);
    const at = performance.now();
    let load: number | undefined;
    for (const [address, info] of infos) {
      const last = this.#servers.get(address);
      const busyMs = last
        ? last.busyMs * WEIGHT_OF_THE_PAST + 1000 * (busySecondsBetween(last.info, info) || 0)
        : 0;
      const spanMs = last ? last.spanMs * WEIGHT_OF_THE_PAST + at - last.at : 0;
      this.#servers.set(address, { at, info, busyMs, spanMs });
      if (last) load = Math.max(load ?? 0, busyMs / spanMs);
    }
    return load;
  }
}
