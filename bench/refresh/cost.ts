import { runNode } from './measure.js';
import { commandArgs } from './methods.js';
import { figure, median, table } from './report.js';
import type { Rig } from './rig.js';

export interface Cost {
  readonly seconds: number;
  readonly redisCpuSeconds: number;
  readonly megabytes: number;
}

/** With no reader beside it, whose commands would outweigh those of a pin. */
export async function costOf(rig: Rig, ...args: readonly string[]): Promise<Cost> {
  const [cpuBefore, bytesBefore] = [await rig.cpuSeconds(), await rig.trafficBytes()];
  const { seconds } = await runNode(commandArgs(rig.redis.url, ...args));
  await rig.finishFreeing();
  return {
    seconds,
    redisCpuSeconds: (await rig.cpuSeconds()) - cpuBefore,
    megabytes: ((await rig.trafficBytes()) - bytesBefore) / 1e6,
  };
}

export function middle(costs: readonly Cost[], field: keyof Cost): number {
  return median(costs.map((cost) => cost[field]));
}

export function costTable(costs: Readonly<Record<string, readonly Cost[]>>): string {
  const fields = ['seconds', 'redisCpuSeconds', 'megabytes'] as const;
  const rows = Object.entries(costs).map(([name, runs]) => [
    name,
    ...fields.map((field) => figure(middle(runs, field))),
  ]);
  return table(['Work', 'Time, s', 'Redis CPU, s', 'Traffic, MB'], rows);
}
