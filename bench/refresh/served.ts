// `serve` or `run` in a process of its own, and a sender of pushes to it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { request } from 'undici';
import { builtCommand } from '../../scripts/programs.js';
import { PRINT_PEAK_MEMORY } from './measure.js';
import type { Rig } from './rig.js';

const KEY = 'the push key of the benchmark';

export class Served implements Disposable {
  readonly #child;
  readonly #lines: string[] = [];
  readonly #url: Promise<string>;

  constructor(
    { redis, program = builtCommand }: Pick<Rig, 'redis'> & { program?: string },
    ...words: readonly string[]
  ) {
    const args = ['--import', PRINT_PEAK_MEMORY, program, ...words, '--port', '0', '--redis', redis.url];
    this.#child = spawn(process.execPath, args, { env: { ...process.env, COHORT_SYNC_PUSH_KEYS: KEY } });
    this.#url = new Promise((resolve, reject) => {
      this.#child.on('close', () => reject(new Error(`${words[0]} ended:\n${this.#lines.join('\n')}`)));
      for (const input of [this.#child.stdout, this.#child.stderr]) {
        createInterface({ input }).on('line', (line) => {
          this.#lines.push(line);
          if (line.includes('http://')) resolve(/http:\/\/[\d.:]+\d/.exec(line)![0]);
        });
      }
    });
  }

  ready(): Promise<unknown> {
    return this.#url;
  }

  /** Gives the milliseconds until the answer. */
  async post(path: string, body: Buffer): Promise<number> {
    const headers = { authorization: `Bearer ${KEY}` };
    const startedAt = performance.now();
    const response = await request((await this.#url) + path, { method: 'POST', headers, body });
    const text = await response.body.text();
    if (response.statusCode >= 300)
      throw new Error(`A push was answered with ${response.statusCode}: ${text}`);
    return performance.now() - startedAt;
  }

  /** Gives its peak memory in MB. */
  async stop(): Promise<number> {
    this.#child.kill('SIGTERM');
    await once(this.#child, 'close');
    return (Number(/^peak (\d+)/m.exec(this.#lines.join('\n'))![1]) * 1024) / 1e6;
  }

  [Symbol.dispose](): void {
    this.#child.kill('SIGKILL');
  }
}

export function encode(body: object): Buffer {
  return Buffer.from(JSON.stringify(body));
}

export function p99(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * 0.99)]!;
}
