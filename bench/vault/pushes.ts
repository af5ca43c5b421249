// A steady stream of single changes to `run`, which answers each once it is in the vault.
import { setTimeout as sleep } from 'node:timers/promises';
import { cohortId } from '../../scripts/generate-cohort.js';
import { until } from '../../scripts/servers/index.js';
import { checkIndex } from '../refresh/check.js';
import { cohortFile } from '../refresh/files.js';
import { median } from '../refresh/report.js';
import { encode, p99 } from '../refresh/served.js';
import { COHORT, INDEX_PREFIX } from '../refresh/target.js';
import { writeConfig } from './config.js';
import { CHURN, type Row, type VaultPlan } from './plan.js';
import { Subject } from './subject.js';

export async function pushRows(plan: VaultPlan): Promise<Row[]> {
  const { smallSize: size, rate, seconds } = plan;
  await using subject = await Subject.start(plan);
  const file = await cohortFile({ size, churn: CHURN, version: 0, shuffle: false }, 'txt');
  await subject.command('sync', COHORT, file);
  using served = subject.startRun(writeConfig([]));
  await served.ready();

  const joining = Array.from({ length: 1 + rate * seconds }, (_, number) => cohortId(size + number));
  const push = (id: string): Promise<number> =>
    served.post(`/v1/cohorts/${COHORT}/changes`, encode({ add: [id] }));
  const shows = (id: string): Promise<void> =>
    until('a push shows', async () => (await subject.rig.redis.client.exists(INDEX_PREFIX + id)) === 1);
  // The first push opens the connections, and is not timed.
  await push(joining[0]!);
  await shows(joining[0]!);
  const answers = await Promise.all(
    joining.slice(1).map((id, number) => sleep((1000 * number) / rate).then(() => push(id))),
  );
  for (const id of joining) await shows(id);
  await served.stop();
  await checkIndex(subject.rig, { size: size + joining.length });

  const name = `${answers.length} pushes, ${rate} a second`;
  return [
    [`${name}: answers' p50, ms`, median(answers)],
    [`${name}: answers' p99, ms`, p99(answers), 'at most', 100],
  ];
}
