// What one pushed id costs a server that has a replica, from the push to the end of its round.
import { setTimeout as sleep } from 'node:timers/promises';
import { cohortId } from '../../scripts/generate-cohort.js';
import { builtCommand } from '../../scripts/programs.js';
import { startServer, until } from '../../scripts/servers/index.js';
import { checkIndex } from './check.js';
import type { Plan } from './compare.js';
import { cohortFile } from './files.js';
import { runNode } from './measure.js';
import { RELEASE, releasedCommand } from './release.js';
import { figure, median, table } from './report.js';
import { Rig } from './rig.js';
import { encode, Served } from './served.js';
import { COHORT, INDEX_PREFIX } from './target.js';
import type { Target } from './targets.js';

/** Fills every bucket. A round also rewrites the id's bucket, which is a 256th of the cohort. */
const SIZE = 100_000;
/** The first two are not counted, as they do not yet replace a derived version. */
const PUSHES = 7;
/** Outlasts the end of a round, and the gap to the next. */
const REST_MS = 2000;

type Cost = Record<'commands' | 'kilobytes', number>;

async function costOfOnePush(plan: Plan, program: string): Promise<Cost> {
  await using rig = await Rig.start({ ...plan, shards: 1 });
  await using replica = await startServer({ engine: plan.engine });
  const { redis, servers } = rig;
  await replica.client.replicaof('127.0.0.1', servers[0]!.port);
  await until('the replica is in sync', async () => (await replica.client.info()).includes('link_status:up'));
  const file = await cohortFile({ ...plan, size: SIZE, version: 0 }, 'txt');
  await runNode([program, 'sync', COHORT, file, '--redis', redis.url], 'normal');

  using served = new Served({ redis, program }, 'serve');
  await served.ready();
  const costs: Cost[] = [];
  for (let number = 0; number < PUSHES; number++) {
    const id = cohortId(SIZE + number);
    const offset = await rig.total('master_repl_offset');
    const commands = await rig.commandsDuring(async () => {
      await served.post(`/v1/cohorts/${COHORT}/changes`, encode({ add: [id] }));
      // The replica is asked, so that the looks are not counted.
      await until('the push shows', async () => (await replica.client.exists(INDEX_PREFIX + id)) === 1);
      await sleep(REST_MS);
    });
    costs.push({ commands, kilobytes: ((await rig.total('master_repl_offset')) - offset) / 1000 });
  }
  await served.stop();
  await checkIndex(rig, { size: SIZE + PUSHES });
  const middle = (field: keyof Cost): number => median(costs.slice(2).map((cost) => cost[field]));
  return { commands: middle('commands'), kilobytes: middle('kilobytes') };
}

export async function onePushReport(plan: Plan): Promise<{ report: string; targets: Target[] }> {
  const ours = await costOfOnePush(plan, builtCommand);
  const released = await costOfOnePush(plan, releasedCommand());
  const rows = Object.entries({ 'cohort-sync': ours, [RELEASE]: released });
  return {
    report: table(
      ['One pushed id', 'Commands', 'Replicated, KB'],
      rows.map(([name, { commands, kilobytes }]) => [name, figure(commands), figure(kilobytes)]),
    ),
    targets: [
      [`Share of ${RELEASE}'s commands`, ours.commands / released.commands, 'at most', 0.25],
      [`Share of ${RELEASE}'s replication`, ours.kilobytes / released.kilobytes, 'at most', 0.15],
    ],
  };
}
