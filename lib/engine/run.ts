import { configuredCohortSchema } from '../contract/deployment.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { parseInput } from '../contract/parse.js';
import { requestSchema } from '../contract/request.js';
import type { Result } from '../contract/result.js';
import { resolveSettings, type SettingOverrides } from '../contract/settings.js';
import type { Job, Next, PlanInput, Run } from '../contract/steps.js';
import type { Move } from '../core/record.js';

/** The run that Plan continues. A redrive gets a fresh allowance of rounds. */
export function runFor(
  { execution, previous, cohorts, canSplit }: PlanInput,
  defaults: SettingOverrides,
): Run {
  const redrives = execution.RedriveCount;
  if (previous?.job.id === execution.Id) {
    const rounds = previous.job.redrives === redrives ? previous.rounds : 0;
    return goTo({ ...previous, job: { ...previous.job, redrives }, rounds }, 'Plan');
  }

  const request = parseInput(requestSchema, execution.Input, 'The request');
  if (request.to !== undefined && request.action !== 'rollback')
    throw new CohortSyncError('InvalidRequest', 'Only a rollback takes "to".');
  const readsSource = request.action === 'sync' || request.action === 'dry-run';
  const configured = parseInput(
    configuredCohortSchema.optional(),
    cohorts?.find(({ cohort }) => cohort === request.cohort),
    "The cohort's configuration",
  );
  const source = request.source ?? configured?.source;
  if (readsSource && !source) {
    const advice = cohorts ? ' Name one, or add the cohort to the deployment.' : '';
    throw new CohortSyncError(
      'InvalidRequest',
      `The request for ${quoted(request.cohort)} needs a source.${advice}`,
    );
  }
  const job: Job = {
    ...request,
    action: request.action === 'adopt' ? 'sync' : request.action,
    adopts: request.action === 'adopt' || undefined,
    source: readsSource ? { ...source!, ...(request.force && { maxSourceAge: undefined }) } : undefined,
    // A delete must still work after the configured group type has changed.
    groupType: request.groupType ?? (readsSource ? configured?.groupType : undefined),
    staleAfter: request.staleAfter ?? configured?.staleAfter,
    id: execution.Id,
    startedAt: Date.parse(execution.StartTime),
    redrives,
    settings: resolveSettings(defaults, configured?.settings, request.settings),
  };
  return { next: 'Plan', job, rounds: 0, canSplit };
}

/** Carries over only what holds for the whole execution. */
export function goTo(run: Run, next: Next, extra: Partial<Run> = {}): Run {
  const { job, rounds, looks, earlier, canSplit } = run;
  return { next, job, rounds, looks, earlier, canSplit, ...extra };
}

export function applyMove(run: Run, { id, partitions }: Move): Run {
  const unfinished = partitions.flatMap(({ next, end }, index) => (next < end ? [index] : []));
  return goTo(run, 'Diff', { move: { id, partitions: unfinished } });
}

export function done(run: Run, result: Result): Run {
  return goTo(run, 'Done', { result: { ...result, earlier: run.earlier } });
}
