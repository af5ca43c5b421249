// From an execution's input to a job that follows the cohort's definition.

import * as z from 'zod';
import type { Configuration, ConfigurationOf } from '../contract/configuration.js';
import { configuredCohortSchema } from '../contract/configuration.js';
import { CohortSyncError, quoted } from '../contract/errors.js';
import { type Formula, formulaSchema, isFormula } from '../contract/formula.js';
import { DEFAULT_GROUP_TYPE } from '../contract/names.js';
import { parseInput } from '../contract/parse.js';
import { requestSchema } from '../contract/request.js';
import { resolveSettings } from '../contract/settings.js';
import type { Source } from '../contract/source.js';
import { sourceSchema } from '../contract/source.js';
import type { Content, Job, PlanInput, Run } from '../contract/steps.js';
import { isReadOnly } from '../core/actions.js';
import { formulaOf } from '../core/content.js';
import { define, defineByDelete, defineBySync, labelsOf, settingsFor } from '../core/definition.js';
import type { CohortRecord, Draft } from '../core/record.js';
import { newRecord } from '../core/record.js';
import { hasAcceptable } from '../core/targets.js';
import { definingOf, storedSourceOf } from '../store/defining.js';
import type { Change } from '../store/record-store.js';
import { readRecord } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { readEditRevisions } from './inputs.js';
import { goToWaiting } from './run.js';

/** What Plan is given. */
export interface PlanTask extends Run {
  /** Present at the execution's first Plan. The job then has neither its content nor the cohort's settings yet. */
  readonly fresh?: FreshRequest;
}

interface FreshRequest {
  readonly request: z.output<typeof requestSchema>;
  readonly config: Configuration | undefined;
}

/** A job, and what it does to the cohort's definition in the write that admits it. */
export interface DefinedJob {
  readonly job: Job;
  readonly redefine: Change<void>;
}

/** A redrive gets a fresh allowance of rounds. */
export function planTaskOf({ execution, previous, cohorts }: PlanInput, configOf: ConfigurationOf): PlanTask {
  const redrives = execution.RedriveCount;
  if (previous?.job.id === execution.Id) {
    const rounds = previous.job.redrives === redrives ? previous.rounds : 0;
    // A reconcile chooses its work afresh each time.
    const content = previous.job.action === 'reconcile' ? undefined : previous.job.content;
    return goToWaiting({ ...previous, job: { ...previous.job, content, redrives }, rounds }, 'Plan');
  }

  const request = parseInput(requestSchema, execution.Input, 'The request');
  if (request.to !== undefined && request.action !== 'rollback')
    throw new CohortSyncError('InvalidRequest', 'Only a rollback takes "to".');
  if (request.keepContent !== undefined && request.action !== 'reconcile')
    throw new CohortSyncError('InvalidRequest', 'Only a reconcile takes "keepContent".');
  const ofHost = configOf(request.cohort);
  const config = cohorts ? deployedConfig(cohorts, request.cohort, ofHost) : ofHost;
  const { source: _source, staleAfter: _staleAfter, ...rest } = request;
  const job: Job = {
    ...rest,
    action: request.action === 'adopt' ? 'sync' : request.action,
    id: execution.Id,
    startedAt: Date.parse(execution.StartTime),
    redrives,
    settings: resolveSettings(request.settings),
  };
  return { next: 'Plan', job, rounds: 0, fresh: { request, config } };
}

/** Fills in from the cohort's definition what the request leaves out. */
export async function defineJob(store: Store, { job, fresh }: PlanTask): Promise<DefinedJob> {
  if (!fresh) return { job, redefine: () => {} };
  const { request } = fresh;
  const loads = job.action === 'sync' || job.action === 'dry-run';
  const config = definingOf(fresh.config);
  const source = request.source && storedSourceOf(request.source);
  const wishes = { ...request, source, settings: request.settings ?? {}, staleAfter: request.staleAfter };
  const redefine: Change<void> = (record, now) =>
    loads
      ? defineBySync(record, config, wishes, now)
      : (job.action === 'delete' ? defineByDelete : define)(record, config, now);

  const { record = newRecord(job.cohort, DEFAULT_GROUP_TYPE), now } = await readRecord(store, job.cohort);
  redefine(record, now);
  return {
    job: {
      ...job,
      ...labelsOf(record),
      content: loads ? await contentOfRequest(store, record, fresh) : undefined,
      // A delete must still work after the configured group type has changed.
      groupType: job.groupType ?? (loads ? config?.listed?.groupType : undefined),
      settings: settingsFor(record, config, request.settings),
    },
    // A redriven execution has the config of its own day.
    redefine: isReadOnly(job) || job.redrives > 0 ? () => {} : redefine,
  };
}

/** The record for a cohort that has left no trace in Redis. Only a request with content can make one. */
export function recordOfNewCohort({ cohort, action, groupType, content }: Job): Draft | undefined {
  if (!content || content.kind === 'held') return undefined;
  return newRecord(cohort, (action === 'sync' && groupType) || DEFAULT_GROUP_TYPE);
}

/** A sync replaces the edits that had come when it first looked, however long it then waits. */
async function contentOfRequest(store: Store, record: CohortRecord, fresh: FreshRequest): Promise<Content> {
  const { action, cohort, force } = fresh.request;
  const replaces = action === 'dry-run' ? {} : await readEditRevisions(store, cohort);
  if (action === 'adopt') return { kind: 'host', replaces };
  if (acceptsWithoutSource(record, fresh)) return { kind: 'held', replaces };
  const source = sourceOfRequest(record, fresh);
  if (isFormula(source)) return { kind: 'formula', formula: source, replaces };
  return { kind: 'export', source: { ...source, ...(force && { maxSourceAge: undefined }) }, replaces };
}

/** A request that keeps its source reads that only if the version it accepts turns out not to be stored. */
function acceptsWithoutSource(record: CohortRecord, { request, config }: FreshRequest): boolean {
  if (!request.accept || request.source) return false;
  return hasAcceptable(record, request.accept) || !(config?.listed || record.definition?.source?.readable);
}

function sourceOfRequest(record: CohortRecord, { request, config }: FreshRequest): Source | Formula {
  const { cohort, definition } = record;
  const stored = definition?.source;
  if (isFormula(request.source)) return request.source;
  // A config's pattern says what the cohort's ids look like, whichever file they come in.
  if (request.source)
    return {
      ...request.source,
      idPattern: request.source.idPattern ?? (definition?.listed ? stored?.idPattern : undefined),
    };
  if (config?.listed) return config.listed.source;
  const formula = (definition?.listed ? undefined : formulaOf(record)) ?? stored?.formula;
  if (formula) return parseInput(formulaSchema, formula, "The cohort's stored formula");
  const found = parseInput(sourceSchema.optional(), stored?.readable, "The cohort's stored source");
  // Whoever can write to Redis can write this, so it is checked as it was when it was stored.
  if (found && storedSourceOf(found).readable) return found;
  const problem = stored
    ? `Only its config can give its source, which is ${quoted(stored.name)}.`
    : 'It has none stored.';
  throw new CohortSyncError(
    'InvalidRequest',
    `The request for ${quoted(cohort)} needs a source. ${problem} Name one, or add the cohort to the config.`,
  );
}

/** A deployment's cohorts travel in Plan's payload. */
function deployedConfig(
  cohorts: NonNullable<PlanInput['cohorts']>,
  cohort: string,
  ofHost: Configuration | undefined,
): Configuration {
  const entry = cohorts.find((listed) => listed.cohort === cohort);
  const listed = parseInput(configuredCohortSchema.optional(), entry, "The cohort's configuration");
  return { settings: ofHost?.settings ?? {}, listed, isCurrent: true };
}
