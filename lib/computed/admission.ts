// The requests that formulas rule out. They are refused before they replace or interrupt another (rule 15).

import { CohortSyncError, quoted } from '../contract/errors.js';
import { inputsOf } from '../contract/formula.js';
import type { Job } from '../contract/steps.js';
import { isDeleted } from '../core/health.js';
import type { Precondition } from '../core/preconditions.js';
import type { CohortRecord } from '../core/record.js';
import { readRecords, recordsAmong } from '../store/record-store.js';
import { inCohortBatches, listCohorts } from '../store/registry.js';
import type { Store } from '../store/store.js';
import { Ancestry, allInputsOf } from './ancestry.js';

export async function admission(store: Store, job: Job): Promise<Precondition | undefined> {
  const { action, content } = job;
  if (action === 'delete' || action === 'release') return keepsInputs(store, job);
  if (content?.kind !== 'formula') return undefined;
  const ancestry = await Ancestry.read(store, inputsOf(content.formula));
  return (record) => {
    const dependant = { ...record, groupType: job.groupType ?? record.groupType };
    const obstacle = record.lease?.id !== job.id && ancestry.obstacleTo(dependant, content.formula);
    if (obstacle) throw obstacle;
  };
}

/** It reads every record, as the links may have been lost. */
async function keepsInputs(store: Store, { cohort, action }: Job): Promise<Precondition> {
  const dependants: string[] = [];
  for (const cohorts of inCohortBatches(await listCohorts(store)))
    dependants.push(...dependantsAmong(recordsAmong(await readRecords(store, cohorts)), cohort));
  return ({ move }) => {
    if (dependants.length === 0 || move?.action === 'delete') return;
    throw new CohortSyncError(
      'WrongState',
      `Cohort ${quoted(cohort)} cannot be ${action}d, as it is an input of ${dependants.map(quoted).join(', ')}. ` +
        'First delete those, or give them another source.',
    );
  };
}

export function dependantsAmong(records: readonly CohortRecord[], input: string): string[] {
  return records
    .filter((record) => !isDeleted(record) && record.cohort !== input && allInputsOf(record).includes(input))
    .map(({ cohort }) => cohort);
}
