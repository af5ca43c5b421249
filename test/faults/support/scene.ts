import { hashId, lastBucket, viewOf } from '../../../lib/blocks/hash.js';
import type { Request } from '../../../lib/contract/request.js';
import type { CohortRecord } from '../../../lib/core/record.js';
import { parseRedisUrl } from '../../../lib/redis/endpoint.js';
import { updateRecord } from '../../../lib/store/record-store.js';
import type { StoreLocation } from '../../../lib/store/store.js';
import type { Cluster, Server } from '../../../scripts/servers/index.js';
import type { TestExecution } from '../../support/execution.js';
import { ids, Site } from '../../support/site.js';
import { IndexWatch } from './index-watch.js';

export const COHORT = 'c';

/** Four versions that overlap in every possible way, so that no half-applied move can hide in the next. */
export function versions(size: number): [string[], string[], string[], string[]] {
  const withBit = (bit: number) => ids(0, size * 2).filter((_, index) => index & (1 << bit));
  return [withBit(0), withBit(1), withBit(2), withBit(3)];
}

export const [A, B, C, D] = versions(32);

/** So close to A that, after it, A is kept only as a change set. */
export const NEAR_A = [...A.slice(3), ...ids(64, 3)];

/** Two versions whose long ids all fall in one bucket, and fill several blocks of it. */
export function crowdedVersions(): [string[], string[]] {
  const crowd = ids(0, 30_000)
    .map((id) => id.padEnd(500, '.'))
    .filter((id) => {
      hashId(viewOf(Buffer.from(id)), 0, id.length);
      return lastBucket() === 0;
    });
  return [crowd.slice(10), crowd.slice(0, -10)];
}

/** A site whose index is watched from the start. */
export class Scene extends Site implements AsyncDisposable {
  override readonly location: StoreLocation;
  readonly watch = new IndexWatch(`${this.prefix}:m:`);

  private constructor(redis: Server | Cluster) {
    super(redis);
    // A cluster's last node is a replica if it has any, and so outlives a failover.
    const { url } = 'nodes' in redis ? redis.nodes.at(-1)! : redis;
    this.location = { endpoint: parseRedisUrl(url), prefix: this.prefix };
  }

  /** Loads these versions first, one after another. */
  static async on(redis: Server | Cluster, ...history: readonly string[][]): Promise<Scene> {
    const scene = new Scene(redis);
    for (const node of 'nodes' in redis ? redis.nodes : [redis]) await scene.watch.add(node);
    for (const members of history) await scene.sync(COHORT, members);
    return scene;
  }

  get recordKey(): string {
    return `${this.prefix}:cohort:${COHORT}`;
  }

  /** Its partitions run one after another, so a failure at the first leaves the move part way. */
  request(request: Partial<Request>): TestExecution {
    const settings = { partitions: 2, concurrency: 1, ...request.settings };
    return this.execution({ cohort: COHORT, ...request, settings });
  }

  refresh(members: readonly string[], request: Partial<Request> = {}): TestExecution {
    return this.request({ source: this.source(members), ...request });
  }

  async state(): Promise<CohortRecord> {
    return (await this.record(COHORT))!;
  }

  async editRecord(change: (record: CohortRecord, now: number) => void): Promise<void> {
    await this.withStore((store) => updateRecord(store, COHORT, change));
  }

  /**
   * Leaves the record as an hour with nobody at work would. Leases short enough to wait for would also
   * run out unasked on a busy machine.
   */
  lapse(): Promise<void> {
    const hour = 3_600_000;
    return this.editRecord(({ lease, waiters, writers }) => {
      for (const ticket of lease ? [lease, ...waiters] : waiters) ticket.until -= hour;
      for (const writer of Object.keys(writers)) writers[writer]! -= hour;
    });
  }

  bucketsOf(version: string | undefined): Promise<string[]> {
    return this.keys(`bucket:${COHORT}:${version}:`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.watch.close();
  }
}
