// What a deployment's schedules do, as duties. To add periodic work to `run`, add it to `dutiesOf`.

import { type Schedule, scheduleOf } from '../../config/schedule.js';
import type { CohortConfig } from '../../config/schema.js';
import { CohortSyncError, quoted, toError } from '../../contract/errors.js';
import { formatBytes, formatCount } from '../../contract/figures.js';
import type { GcRequest } from '../../contract/gc.js';
import type { Result } from '../../contract/result.js';
import type { SettingOverrides } from '../../contract/settings.js';
import { fingerprint } from '../../sources/origin.js';
import type { CohortClient } from '../client/client.js';
import type { LocalConfig } from '../client/local-config.js';
import type { Duty, RunnerLog } from './duty.js';

const NEVER: Schedule = () => Number.POSITIVE_INFINITY;

/** What duties work with. */
export interface Services {
  /** Its own settings win over the config's. */
  readonly client: CohortClient;
  readonly log: RunnerLog;
  readonly onResult: (result: Result, seconds?: number) => void;
  readonly onGcPass: (outcome: 'succeeded' | 'failed') => void;
}

/** @param settings For work that is no one cohort's. */
export function dutiesOf(config: LocalConfig, settings: SettingOverrides, services: Services): Duty[] {
  return [
    ...config.cohorts.flatMap((cohort) => dutiesOfCohort(cohort, config, services)),
    weeklyVerify(config, settings, services),
    gc('GC', 'rate(15 minutes)', { settings }, services),
    gc('deep GC', '37 3 * * *', { settings, deep: true, spareProxy: true }, services),
  ];
}

function dutiesOfCohort(
  cohort: CohortConfig,
  { requests }: LocalConfig,
  { client, onResult }: Services,
): Duty[] {
  const { id, source, groupType, schedule, staleAfter, verify } = cohort;
  const request = { ...requests.get(id)!, automatic: true };
  const duty = (name: string, when: string | undefined, action: 'sync' | 'verify'): Duty => ({
    name: `${name} of ${quoted(id)}`,
    schedule: when === undefined ? NEVER : scheduleFor(id, when),
    queued: true,
    run: async (signal) => {
      const startedAt = performance.now();
      const asked = action === 'sync' ? request : { ...request, action, source: undefined };
      onResult(await client.run(asked, { signal }), (performance.now() - startedAt) / 1000);
    },
  });
  // As the file has it, since paths differ between machines. Tuning is no reason to refresh.
  const definition = fingerprint([source, groupType, schedule, staleAfter]);
  return [
    { ...duty('refresh', schedule, 'sync'), definition },
    ...(verify ? [duty('verify', verify, 'verify')] : []),
  ];
}

function scheduleFor(cohort: string, text: string): Schedule {
  try {
    return scheduleOf(text);
  } catch (error) {
    const problem = toError(error).message.replace('CronPattern: ', '');
    throw new CohortSyncError(
      'InvalidRequest',
      `The schedule ${text} of ${quoted(cohort)} is not valid: ${problem}`,
    );
  }
}

/** One pass over the index checks every cohort that has no schedule of its own for that. */
function weeklyVerify(
  { cohorts }: LocalConfig,
  settings: SettingOverrides,
  { client, log, onResult }: Services,
): Duty {
  const only = cohorts.filter(({ verify }) => verify === undefined).map(({ id }) => id);
  return {
    name: 'weekly verify',
    schedule: scheduleOf('17 4 * * SUN'),
    run: async (signal) => {
      if (only.length === 0) return;
      const { results, problems } = await client.verifyAll({ only, settings, signal });
      const drifted = results.filter(({ outcome }) => outcome !== 'unchanged');
      for (const result of drifted) onResult(result);
      for (const problem of problems) log.warn(problem);
      const exact = formatCount(results.length - drifted.length);
      log.info(`The index was exact for ${exact} of ${formatCount(only.length)} cohorts.`);
    },
  };
}

function gc(name: string, when: string, request: GcRequest, { client, log, onGcPass }: Services): Duty {
  // A `keepPrevious` would override what each cohort was promoted with.
  const settings = { ...request.settings, keepPrevious: undefined };
  return {
    name,
    schedule: scheduleOf(when),
    run: async (signal) => {
      const report = await client.gc({ ...request, settings, signal }).catch((error: unknown) => {
        if (!signal.aborted) onGcPass('failed');
        throw error;
      });
      onGcPass(report.problems.length > 0 ? 'failed' : 'succeeded');
      for (const problem of report.problems) log.warn(problem);
      for (const cohort of report.restart)
        log.info(`The ${name} took up an unfinished refresh of ${quoted(cohort)}.`);
      if (report.keys > 0) log.info(`The ${name} reclaimed ${formatBytes(report.bytes)}.`, { report });
    },
  };
}
