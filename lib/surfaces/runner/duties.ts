// What a deployment's schedules do, as duties. To add periodic work to `run`, add it to `dutiesOf`.

import prettyBytes from 'pretty-bytes';
import { type Schedule, scheduleOf } from '../../config/schedule.js';
import type { CohortConfig } from '../../config/schema.js';
import { quoted } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { isFormula } from '../../contract/formula.js';
import type { GcRequest } from '../../contract/gc.js';
import type { Result } from '../../contract/result.js';
import { Notifier } from '../../notices/notifier.js';
import { fingerprint } from '../../sources/origin.js';
import type { StoreLocation } from '../../store/store.js';
import type { CohortClient } from '../client/client.js';
import type { LocalConfig } from '../client/local-config.js';
import type { Duty, RunnerLog } from './duty.js';
import { Keeper } from './keeper.js';

const NEVER: Schedule = () => Number.POSITIVE_INFINITY;

/** What duties work with. */
export interface Services {
  /** Its own settings win over the config's. */
  readonly client: CohortClient;
  readonly location: StoreLocation;
  readonly log: RunnerLog;
  readonly onResult: (result: Result, seconds?: number) => void;
  readonly onGcPass: (outcome: 'succeeded' | 'failed') => void;
}

export function dutiesOf(config: LocalConfig, services: Services, keeper: Keeper): Duty[] {
  return [
    ...config.cohorts.flatMap((cohort) => dutiesOfCohort(cohort, services, keeper)),
    weeklyVerify(config, services),
    ...(config.notify ? [notices(config.notify, services)] : []),
    gc('GC', 'rate(15 minutes)', {}, services),
    gc('deep GC', '37 3 * * *', { deep: true, spareProxy: true }, services),
  ];
}

function dutiesOfCohort(cohort: CohortConfig, { client, onResult }: Services, keeper: Keeper): Duty[] {
  const { id, source, groupType, schedule, staleAfter, verify } = cohort;
  const duty = (name: string, when: string | undefined, action: 'sync' | 'verify'): Duty => ({
    name: `${name} of ${quoted(id)}`,
    schedule: when === undefined ? NEVER : scheduleOf(when),
    queued: true,
    run: async (signal) => {
      const startedAt = performance.now();
      const result = await client.run({ cohort: id, action, automatic: true }, { signal });
      onResult(result, (performance.now() - startedAt) / 1000);
    },
  });
  // As the file has it, since paths differ between machines. Tuning is no reason to refresh.
  // A formula is loaded by input-watch.ts, once its inputs are there.
  const definition = isFormula(source) ? undefined : fingerprint([source, groupType, schedule, staleAfter]);
  return [
    {
      ...duty('refresh', schedule, 'sync'),
      definition,
      hasRun: (signal) => keeper.isJustRestored(id, signal),
    },
    ...(verify ? [duty('verify', verify, 'verify')] : []),
  ];
}

/** One pass over the index checks every cohort that has no schedule of its own for that. */
function weeklyVerify({ cohorts }: LocalConfig, { client, log, onResult }: Services): Duty {
  const only = cohorts.filter(({ verify }) => verify === undefined).map(({ id }) => id);
  return {
    name: 'weekly verify',
    schedule: scheduleOf('17 4 * * SUN'),
    run: async (signal) => {
      if (only.length === 0) return;
      const { results, problems } = await client.verifyAll({ only, signal });
      const drifted = results.filter(({ outcome }) => outcome !== 'unchanged');
      for (const result of drifted) onResult(result);
      for (const problem of problems) log.warn(problem);
      const exact = formatCount(results.length - drifted.length);
      log.info(`The index was exact for ${exact} of ${formatCount(only.length)} cohorts.`);
    },
  };
}

function notices(reference: string, { client, location, log }: Services): Duty {
  const notifier = new Notifier({
    location,
    readStatuses: (signal) => client.statuses({ signal }),
    warn: log.warn,
  });
  return {
    name: 'look for notices',
    schedule: (after) => after + notifier.gapMs,
    run: (signal) => notifier.look(reference, signal),
  };
}

function gc(name: string, when: string, request: GcRequest, { client, log, onGcPass }: Services): Duty {
  return {
    name,
    schedule: scheduleOf(when),
    run: async (signal) => {
      const report = await client.gc({ ...request, signal }).catch((error: unknown) => {
        if (!signal.aborted) onGcPass('failed');
        throw error;
      });
      onGcPass(report.problems.length > 0 ? 'failed' : 'succeeded');
      for (const problem of report.problems) log.warn(problem);
      for (const cohort of report.restart)
        log.info(`The ${name} took up an unfinished refresh of ${quoted(cohort)}.`);
      if (report.keys > 0) log.info(`The ${name} reclaimed ${prettyBytes(report.bytes)}.`, { report });
    },
  };
}
