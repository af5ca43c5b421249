import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Request } from '../../lib/contract/request.js';
import type { Result } from '../../lib/contract/result.js';
import type { Run, TaskName } from '../../lib/contract/steps.js';
import { parseRedisUrl } from '../../lib/redis/endpoint.js';
import type { StoreLocation } from '../../lib/store/store.js';
import { execute, localTask } from '../../lib/surfaces/local/execution.js';
import { temporaryFolder } from '../../scripts/servers/index.js';

export const PLACES = 4;

/** What one execution did. Times are `performance.now()`. */
export interface Trace {
  readonly result: Result;
  readonly askedAt: number;
  /** When Plan first handed out work. */
  readonly placedAt: number;
  /** When its last step began, during which it gives its place back. */
  readonly lastStepAt: number;
  readonly transitions: number;
  /** In Plan, where a request near the front of the queue waits. */
  readonly planSeconds: number;
}

/** Runs many cohorts' executions in this process, with the real handlers and real Wait states. */
export class Fleet {
  readonly location: StoreLocation;
  readonly #folder = temporaryFolder();

  constructor(url: string, prefix = 'cs') {
    this.location = { endpoint: parseRedisUrl(url), prefix };
  }

  /** A sync of the ids from `first` up. */
  sync(cohort: string, first: number, count: number): Request {
    const location = join(this.#folder, `${first}-${count}.txt`);
    writeFileSync(location, Array.from({ length: count }, (_, at) => `user-${first + at}\n`).join(''));
    return { cohort, source: { location, format: 'lines' } };
  }

  /** For cohorts of ten ids. Each version replaces one of them. */
  tinySyncs(count: number, version = 0): Request[] {
    return Array.from({ length: count }, (_, at) => this.sync(`tiny-${at}`, at * 10 + version, 10));
  }

  async run(request: Request): Promise<Trace> {
    const askedAt = performance.now();
    const trace = { askedAt, placedAt: Number.NaN, lastStepAt: askedAt, transitions: 1, planSeconds: 0 };
    const task = localTask({ location: this.location });
    const execution = {
      id: randomUUID(),
      request: { ...request, settings: { maxRefreshes: PLACES, maxSources: PLACES, ...request.settings } },
      startedAt: Date.now(),
    };
    const result = await execute(execution, async (step, payload, signal) => {
      const calledAt = performance.now();
      const output = (await task(step, payload, signal)) as Run;
      trace.transitions += transitionsOf(step, output);
      if (step !== 'Plan') trace.lastStepAt = calledAt;
      else {
        trace.planSeconds += (performance.now() - calledAt) / 1000;
        if (output.next !== 'Wait') trace.placedAt ||= performance.now();
      }
      return output;
    });
    return { ...trace, result };
  }

  atOnce(requests: readonly Request[]): Promise<Trace[]> {
    return Promise.all(requests.map((request) => this.run(request)));
  }

  /** Starts each request when a place is free for it, so that none has to queue. */
  async fed(requests: readonly Request[]): Promise<Trace[]> {
    const [traces, rest] = [[] as Trace[], requests.values()];
    const feed = async (): Promise<void> => {
      for (const request of rest) traces.push(await this.run(request));
    };
    await Promise.all(Array.from({ length: PLACES }, feed));
    return traces;
  }
}

/** Each task has a Choice after it. A tiny cohort's Map has one partition, and each of those is a state too. */
function transitionsOf(step: TaskName, { next }: Run): number {
  if (step === 'Diff') return 4;
  return next === 'Wait' ? 3 : 2;
}
