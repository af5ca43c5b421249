// The figures that the alarms on Redis watch. Each primary is asked, so no node's name has to be known.
import { sum } from '../../contract/figures.js';
import type { MetricName } from '../../contract/metrics.js';
import { readVitals, type Vitals } from '../../redis/vitals.js';
import type { StepContext } from '../context.js';

const SAMPLE_SECONDS = 5;

export async function reportVitals({ store, signal, count }: StepContext): Promise<void> {
  const all = await Promise.all(
    (await store.redis.primaries()).map(({ primary }) => readVitals(primary, signal, SAMPLE_SECONDS)),
  );
  const report = (name: MetricName, figure: keyof Vitals, combine: (values: number[]) => number): void => {
    const values = all.map((vitals) => vitals[figure]).filter(Number.isFinite);
    if (values.length > 0) count(name, combine(values));
  };
  report('MemoryUsed', 'memoryUsed', (shares) => 100 * Math.max(...shares));
  report('EngineCpu', 'cpuUsed', (shares) => 100 * Math.max(...shares));
  report('ReplicationLag', 'lagSeconds', (lags) => Math.max(...lags));
  report('EvictedKeys', 'evictedKeys', sum);
}
