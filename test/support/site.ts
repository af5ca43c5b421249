import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { GcReport, GcRequest } from '../../lib/contract/gc.js';
import type { Request } from '../../lib/contract/request.js';
import type { Result } from '../../lib/contract/result.js';
import type { Source } from '../../lib/contract/source.js';
import type { CohortStatus } from '../../lib/contract/status.js';
import type { CohortRecord } from '../../lib/core/record.js';
import { readStatus } from '../../lib/engine/upkeep/status.js';
import { parseRedisUrl } from '../../lib/redis/endpoint.js';
import { readRecord } from '../../lib/store/record-store.js';
import { type Store, type StoreLocation, withStore } from '../../lib/store/store.js';
import { runGc } from '../../lib/surfaces/local/run-gc.js';
import { type Cluster, type Server, temporaryFolder } from '../../scripts/servers/index.js';
import { TestExecution } from './execution.js';

/** `count` ids, from `user-<first>` up. */
export function ids(first: number, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `user-${first + index}`);
}

export function sorted(members: Iterable<string>): string[] {
  return [...new Set(members)].sort();
}

let lastStart = 0;

/** One prefix on a real server or cluster. What it reads of the index uses none of the product's code. */
export class Site {
  readonly redis: Server | Cluster;
  readonly prefix: string;
  readonly location: StoreLocation;
  readonly #folder = temporaryFolder();

  constructor(redis: Server | Cluster, prefix = `t${randomUUID().slice(0, 8)}`) {
    this.redis = redis;
    this.prefix = prefix;
    this.location = { endpoint: parseRedisUrl(redis.url), prefix };
  }

  /** The options that point the command here. */
  get args(): string[] {
    return ['--redis', this.redis.url, '--prefix', this.prefix];
  }

  /** A file of one id a line. */
  file(members: readonly string[]): string {
    const path = join(this.#folder, `${randomUUID()}.txt`);
    writeFileSync(path, members.map((id) => `${id}\n`).join(''));
    return path;
  }

  source(members: readonly string[]): Source {
    return { location: this.file(members), format: 'lines' };
  }

  /** An execution that has started, later than any before it, and has not run a state yet. */
  execution(request: Request): TestExecution {
    lastStart = Math.max(lastStart + 1, Date.now());
    return new TestExecution(request, lastStart, { location: this.location });
  }

  run(request: Request): Promise<Result> {
    return this.execution(request).run();
  }

  sync(cohort: string, members: readonly string[], request: Partial<Request> = {}): Promise<Result> {
    return this.run({ cohort, source: this.source(members), ...request });
  }

  gc(request: GcRequest = {}): Promise<GcReport> {
    return runGc(request, { location: this.location });
  }

  withStore<T>(work: (store: Store) => Promise<T>): Promise<T> {
    return withStore(this.location, work);
  }

  status(cohort: string): Promise<CohortStatus> {
    return this.withStore((store) => readStatus(store, cohort));
  }

  async record(cohort: string): Promise<CohortRecord | undefined> {
    return (await this.withStore((store) => readRecord(store, cohort))).record;
  }

  async primaries(): Promise<Server[]> {
    return 'primaries' in this.redis ? this.redis.primaries() : [this.redis];
  }

  /** Every key that starts with the prefix, a colon and `start`, sorted. */
  async keys(start = ''): Promise<string[]> {
    const found = await Promise.all((await this.primaries()).map((server) => this.#keysOn(server, start)));
    return sorted(found.flat());
  }

  /** Who the index says is in a cohort, sorted. */
  async members(cohort: string, groupType = 'User'): Promise<string[]> {
    const keys = await this.keys(`m:${groupType}:`);
    const flags = await Promise.all(keys.map((key) => this.redis.client.sismember(key, cohort)));
    const start = `${this.prefix}:m:${groupType}:`.length;
    return sorted(keys.filter((_, index) => flags[index]).map((key) => key.slice(start)));
  }

  /** The versions of a cohort that have a bucket in Redis, whatever the record says. */
  async storedVersions(cohort: string): Promise<string[]> {
    const keys = await this.keys(`bucket:${encodeURIComponent(cohort)}:`);
    return sorted(keys.map((key) => key.split(':').at(-2)!));
  }

  #keysOn({ client }: Server, start: string): Promise<string[]> {
    return client.keys(`${`${this.prefix}:${start}`.replace(/[^\w:]/gu, '\\$&')}*`);
  }
}
