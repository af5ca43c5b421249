// The client's operations on all cohorts at once.

import type { GcReport, GcRequest } from '../../contract/gc.js';
import { gcPassSchema } from '../../contract/gc.js';
import { parseInput } from '../../contract/parse.js';
import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import { resolveSettings } from '../../contract/settings.js';
import { verifyPassSchema } from '../../contract/verify.js';
import { AFTER_EXPIRY } from '../../expiry/schema.js';
import type { Switched } from '../../pausing/schema.js';
import type { Backend } from './backend.js';
import type { Results } from './each.js';
import { messageOf, runEach } from './each.js';
import { followThrough } from './following.js';
import type { CallOptions, SyncAllOptions } from './options.js';
import { keepAll } from './vault.js';

export interface Fleet<Options extends CallOptions = CallOptions> {
  readonly backend: Backend;
  /** Runs a request with the call's settings. */
  readonly run: (request: Request) => Promise<Result>;
  /** The call's, over the client's. */
  readonly options: Options;
}

/** Each stage's inputs are in the stages before it. The backend must not follow inputs by itself. */
export async function syncAll(
  { backend, run, options }: Fleet<SyncAllOptions>,
  stages: readonly (readonly Request[])[],
  atOnce: number,
): Promise<Results> {
  const { dryRun, force, automatic, onResult, signal } = options;
  const sync = async (request: Request): Promise<Result> => {
    const result = await run({ ...request, action: dryRun ? 'dry-run' : 'sync', force, automatic });
    onResult?.(result);
    return result;
  };
  const failure = (cohort: string): string => `The refresh of ${cohort} failed.`;
  const synced: Results[] = [];
  for (const stage of stages) synced.push(await runEach(stage, sync, { atOnce, failure, signal }));
  const results = synced.flatMap((stage) => stage.results);
  const problems = synced.flatMap((stage) => stage.problems);
  if (dryRun) return { results, problems };

  // Once, and not after each of a cohort's inputs.
  const cohorts = stages.flat().map(({ cohort }) => cohort);
  const rest = await followThrough(backend, cohorts, options);
  for (const result of rest.results) onResult?.(result);
  const unsaid = rest.problems.filter((problem) => !problems.some((said) => said.endsWith(problem)));
  return { results: [...results, ...rest.results], problems: [...problems, ...unsaid] };
}

export async function verifyAll({
  backend,
  run,
  options: { only, repair, settings, signal },
}: Fleet<CallOptions & { repair?: boolean; only?: string[] }>): Promise<Results> {
  let pass = parseInput(verifyPassSchema, { only, latencyBudget: settings?.latencyBudget }, 'The request');
  do pass = await backend.admin({ operation: 'verify', pass });
  while (pass.more);

  const action = repair ? 'repair' : 'verify';
  const exact = pass.exact.map(
    ([cohort, size]): Result => ({ cohort, action, outcome: 'unchanged', size, added: 0, removed: 0 }),
  );
  const { results, problems } = await runEach(
    pass.doubtful.map((cohort) => ({ cohort, action })),
    run,
    { atOnce: 1, failure: (cohort) => `Cohort ${cohort} was not checked.`, signal },
  );
  return { results: [...exact, ...results], problems };
}

/** The backend must not follow inputs by itself. */
export async function resumeAll({ backend, run, options }: Fleet): Promise<Switched> {
  const { cohorts, problems } = await backend.admin({ operation: 'setAllPaused', paused: false });
  const due = (await backend.admin({ operation: 'status' })).filter(
    ({ cohort, inbox }) => inbox?.waiting && cohorts.includes(cohort),
  );
  const applied = await runEach(
    due.map(({ cohort }) => ({ cohort, action: 'reconcile' })),
    run,
    {
      atOnce: resolveSettings(options.settings).maxRefreshes,
      failure: (cohort) => `The pushes to ${cohort} were not applied.`,
      signal: options.signal,
    },
  );
  const followed = await followThrough(backend, cohorts, options);
  return { cohorts, problems: [...problems, ...applied.problems, ...followed.problems] };
}

export async function collectGarbage({
  backend,
  run,
  options,
}: Fleet<CallOptions & Omit<GcRequest, 'settings'>>): Promise<GcReport> {
  const { deep, dryRun, spareProxy, settings, signal } = options;
  let pass = parseInput(gcPassSchema, { deep, dryRun, spareProxy, settings }, 'The request');
  // First, so that GC does not judge by what a loss has left.
  const unkept = dryRun
    ? []
    : await keepAll(backend, { sweep: true, check: deep }, options).catch((error: unknown) => [
        messageOf(error, signal),
      ]);
  do pass = await backend.admin({ operation: 'gc', pass });
  while (pass.more);

  const { report } = pass;
  if (dryRun) return report;
  const restarted = await runEach(
    report.restart.map((cohort) => ({ cohort, action: 'reconcile', automatic: true })),
    run,
    { atOnce: 1, failure: (cohort) => `The move of ${cohort} failed again.`, signal },
  );
  const expired = await runEach(
    (await backend.admin({ operation: 'expirePins' })).cohorts.map((cohort) => ({ cohort, ...AFTER_EXPIRY })),
    run,
    {
      atOnce: resolveSettings(settings).maxRefreshes,
      failure: (cohort) => `The expired pins of ${cohort} still apply.`,
      signal,
    },
  );
  report.problems.push(...unkept, ...restarted.problems, ...expired.problems);
  return report;
}
