// A vendor's first sync of a large cohort, and then a steady stream of changes, both through `serve`.
import { setTimeout as sleep } from 'node:timers/promises';
import { cohortId } from '../../scripts/generate-cohort.js';
import { checkIndex } from './check.js';
import type { Plan } from './compare.js';
import { cohortFile } from './files.js';
import { runNode } from './measure.js';
import { commandArgs } from './methods.js';
import { figure, median, table } from './report.js';
import { Rig } from './rig.js';
import { encode, p99, Served } from './served.js';
import { COHORT, INDEX_PREFIX } from './target.js';
import type { Target } from './targets.js';

const FIRST_SYNC = { size: 2_000_000, batch: 1000, senders: 4 };
const STEADY = { size: 1_000_000, changesASecond: 100, seconds: 30 };
const POLL_MS = 50;

async function load(rig: Rig, plan: Plan, size: number): Promise<number> {
  const file = await cohortFile({ ...plan, size, version: 0 }, 'txt');
  return (await runNode(commandArgs(rig.redis.url, 'sync', COHORT, file), 'normal')).seconds;
}

async function firstSync(
  plan: Plan,
): Promise<Record<'answerMs' | 'seconds' | 'fileSeconds' | 'peak', number>> {
  const { size, batch, senders } = FIRST_SYNC;
  await using other = await Rig.start(plan);
  const fileSeconds = await load(other, plan, size);

  await using rig = await Rig.start(plan);
  using served = new Served(rig, 'serve');
  await served.ready();
  const answers: number[] = [];
  // Like the file, the bodies are made before the clock starts.
  const bodies = Array.from({ length: size / batch }, (_, number) =>
    encode({
      cohort_id: COHORT,
      in_cohort: true,
      computed_time: '1767607200',
      message_id: `m${number}`,
      users: Array.from({ length: batch }, (_, at) => ({ user_id: cohortId(number * batch + at) })),
    }),
  ).values();
  const send = async (): Promise<void> => {
    for (const body of bodies) answers.push(await served.post('/v1/webhooks/amplitude', body));
  };
  const liveSize = async (): Promise<number> =>
    JSON.parse((await rig.redis.client.hget(`cs:cohort:${COHORT}`, 'description')) || '{}').size;

  const startedAt = performance.now();
  await Promise.all(Array.from({ length: senders }, send));
  while ((await liveSize()) !== size) await sleep(POLL_MS);
  const seconds = (performance.now() - startedAt) / 1000;
  const peak = await served.stop();
  await checkIndex(rig, { size });
  return { answerMs: p99(answers), seconds, fileSeconds, peak };
}

/** Each change is a request of its own. One id joins, and then one leaves. */
async function steadyStream(
  plan: Plan,
): Promise<Record<'answerMs' | 'typical' | 'longest' | 'peak', number>> {
  const { size, changesASecond, seconds } = STEADY;
  await using rig = await Rig.start(plan);
  await load(rig, plan, size);
  using served = new Served(rig, 'serve');
  await served.ready();
  const [answers, delays]: [number[], number[]] = [[], []];
  const change = async (number: number): Promise<void> => {
    await sleep((1000 * number) / changesASecond);
    const joins = number % 2 === 0;
    const id = cohortId((joins ? size : 0) + Math.floor(number / 2));
    const startedAt = performance.now();
    answers.push(
      await served.post(`/v1/cohorts/${COHORT}/changes`, encode({ [joins ? 'add' : 'remove']: [id] })),
    );
    while ((await rig.redis.client.sismember(INDEX_PREFIX + id, COHORT)) !== Number(joins))
      await sleep(2 * POLL_MS);
    delays.push((performance.now() - startedAt) / 1000);
  };
  const count = changesASecond * seconds;
  await Promise.all(Array.from({ length: count }, (_, number) => change(number)));
  const peak = await served.stop();
  await checkIndex(rig, { size, churn: count / 2 / size, version: 1 });
  return { answerMs: p99(answers), typical: median(delays), longest: Math.max(...delays), peak };
}

export async function pushesReport(plan: Plan): Promise<{ report: string; targets: Target[] }> {
  const first = await firstSync(plan);
  const steady = await steadyStream(plan);
  const rows = Object.entries({
    'First sync: seconds until all is applied': first.seconds,
    'The same ids from a file: seconds': first.fileSeconds,
    "Steady: answers' p99, ms": steady.answerMs,
    'Steady: median seconds until a change shows': steady.typical,
  });
  return {
    report: table(
      ['Figure', 'Measured'],
      rows.map(([name, value]) => [name, figure(value)]),
    ),
    targets: [
      ["First sync: answers' p99, ms", first.answerMs, 'at most', 100],
      ['First sync: times the time from a file', first.seconds / first.fileSeconds, 'at most', 3],
      ['First sync: peak memory, MB', first.peak, 'at most', 256],
      ['Steady: most seconds until a change shows', steady.longest, 'at most', 5],
      ['Steady: peak memory, MB', steady.peak, 'at most', 256],
    ],
  };
}
