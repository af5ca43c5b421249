// The process that runs trials. It is given an order as its argument, and prints a line of JSON for each trial.
import { type Engine, startServer } from '../../scripts/servers/index.js';
import { RealCluster } from './cluster/real-cluster.js';
import { ClusterStage } from './cluster/stage.js';
import { scheduleFor } from './generate.js';
import { watched } from './product.js';
import { recordExecutions } from './redrive.js';
import type { Schedule } from './schedule.js';
import { shrink } from './shrink.js';
import type { Stage } from './stage.js';
import { runTrial, type Verdict } from './trial.js';
import { SERVER_ARGS, VirtualStage } from './virtual/stage.js';

export interface Order {
  /** Seeds, or schedules themselves. */
  readonly trials: readonly (number | Schedule)[];
  readonly engine?: Engine | undefined;
  /** In real time on a real cluster, where nothing replays. */
  readonly cluster?: boolean | undefined;
  readonly shrink?: boolean | undefined;
  /** Prints each exchange with Redis on stderr. */
  readonly log?: boolean | undefined;
}

export interface Report extends Verdict {
  /** For a failure that was shrunk, the short schedule. The verdict is then of that one. */
  readonly schedule: Schedule;
  /** A hash of the commands that the whole schedule sent. */
  readonly trace?: string;
}

type Simulate = (schedule: Schedule) => Promise<Report>;

/** The product remembers the vaults that a process has watched in a module, which all of these share. */
function separateProcesses(stage: Stage): void {
  Object.assign(watched, {
    add: (id: string) => stage.current!.watched.add(id),
    has: (id: string) => stage.current!.watched.has(id),
  });
  recordExecutions(stage);
}

async function inVirtualTime(order: Order): Promise<Simulate> {
  const stage = new VirtualStage(
    await startServer({ ...(order.engine && { engine: order.engine }), args: SERVER_ARGS }),
  );
  if (order.log) stage.log = (line) => console.error(line);
  separateProcesses(stage);
  const run = (schedule: Schedule): Promise<Verdict> => runTrial(stage.prepare(schedule), schedule);

  return async (schedule) => {
    const verdict = await run(schedule);
    const { trace } = stage;
    if (!verdict.failure || !order.shrink) return { ...verdict, schedule, trace };
    const failsAlike = async (candidate: Schedule) =>
      (await run(candidate)).failure?.check === verdict.failure!.check;
    const short = await shrink(schedule, failsAlike);
    return { ...(await run(short)), schedule: short, trace };
  };
}

async function inRealTime({ engine }: Order): Promise<Simulate> {
  const stage = new ClusterStage(await RealCluster.start(engine));
  separateProcesses(stage);
  return async (schedule) => ({ ...(await runTrial(stage, schedule)), schedule });
}

async function work(order: Order): Promise<void> {
  const simulate = await (order.cluster ? inRealTime(order) : inVirtualTime(order));
  for (const trial of order.trials) {
    const report = await simulate(typeof trial === 'number' ? scheduleFor(trial) : trial);
    await new Promise((resolve) => process.stdout.write(`${JSON.stringify(report)}\n`, resolve));
  }
  // The servers end with this process, and killed processes never finish.
  process.exit();
}

void work(JSON.parse(process.argv[2]!));
