import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../../lib/contract/figures.js';
import { type Latency, latencyOf, type Read, Reader } from './reader.js';
import type { Rig } from './rig.js';

const IDLE_MS = 2000;
/** In production the writer has a machine of its own, and does not take cores from Redis or the reader. */
const LOWEST_PRIORITY = process.platform === 'linux' ? ['chrt', '--idle', '0'] : ['nice', '-n', '19'];
/** The last line of `times` covers every process and thread that the command ran. */
const PRINT_CPU = ['bash', '-c', '"$@" && times >&2', 'bench'];
export const PRINT_PEAK_MEMORY = new URL('./print-peak-memory.js', import.meta.url).href;

export interface Measurement {
  readonly seconds: number;
  /** The writer's. */
  readonly cpuSeconds: number;
  readonly redisCpuSeconds: number;
  /** To Redis and from it, before TLS. */
  readonly trafficBytes: number;
  readonly longestCommandMs: number;
  readonly idle: Latency;
  readonly reader: Latency;
  readonly reads: readonly Read[];
  /** Afterwards. */
  readonly redisBytes: number;
  readonly peakBytes: number;
  /** Whether its progress said that it gave way to a busy server. */
  readonly saidSlowed: boolean;
  /** The share of the cores' time that a virtual machine's host gave to others, which delays any reader. */
  readonly stolen: number;
}

type Run = Pick<Measurement, 'seconds' | 'cpuSeconds' | 'peakBytes' | 'saidSlowed'>;
type Priority = 'lowest' | 'normal';

export function runNode(args: readonly string[], priority: Priority = 'lowest'): Promise<Run> {
  return runProgram([process.execPath, '--import', PRINT_PEAK_MEMORY, ...args], priority);
}

/** Runs it to its end, start-up included. */
async function runProgram(words: readonly string[], priority: Priority = 'lowest'): Promise<Run> {
  const startedAt = performance.now();
  const [program, ...rest] = [...(priority === 'lowest' ? LOWEST_PRIORITY : []), ...PRINT_CPU, ...words];
  const child = spawn(program!, rest, { stdio: ['ignore', 'ignore', 'pipe'] });
  const [stderr, [exitCode]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  if (exitCode !== 0) throw new Error(`${words.join(' ')} failed:\n${stderr}`);
  const userAndSystem = [...stderr.matchAll(/(\d+)m(\d+)[.,](\d+)s/g)].slice(-2);
  return {
    seconds: (performance.now() - startedAt) / 1000,
    cpuSeconds: sum(
      userAndSystem.map(([, minutes, whole, part]) => 60 * Number(minutes) + Number(`${whole}.${part}`)),
    ),
    peakBytes: Number(/^peak\s+(\d+)/m.exec(stderr)?.[1]) * 1024,
    saidSlowed: stderr.includes('slowed down'),
  };
}

function stolenSecondsPerCore(): number {
  if (process.platform !== 'linux') return Number.NaN;
  const ticks = Number(readFileSync('/proc/stat', 'utf8').split(/\s+/)[8]);
  return ticks / 100 / cpus().length;
}

/** Runs Node, or another program, beside a reader. Redis's CPU and traffic include the reader's share, and its CPU what it frees afterwards. */
export async function measure(
  rig: Rig,
  size: number,
  args: readonly string[],
  program?: string,
): Promise<Measurement> {
  using reader = await Reader.start(rig.redis.url, size);
  const idle = await reader.during(() => sleep(IDLE_MS));

  await rig.takeLongestCommandMs();
  const [cpuBefore, bytesBefore] = [await rig.cpuSeconds(), await rig.trafficBytes()];
  const stolenBefore = stolenSecondsPerCore();
  const { value: run, reads } = await reader.during(() =>
    program ? runProgram([program, ...args]) : runNode(args),
  );
  const stolen = (stolenSecondsPerCore() - stolenBefore) / run.seconds;
  await rig.finishFreeing();

  return {
    ...run,
    redisCpuSeconds: (await rig.cpuSeconds()) - cpuBefore,
    trafficBytes: (await rig.trafficBytes()) - bytesBefore,
    longestCommandMs: await rig.takeLongestCommandMs(),
    idle: latencyOf(idle.reads),
    reader: latencyOf(reads),
    reads,
    stolen,
    redisBytes: await rig.total('used_memory'),
  };
}
