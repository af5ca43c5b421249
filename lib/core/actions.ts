import { HANDED_BACK } from '../contract/layout.js';
import type { Action } from '../contract/request.js';
import type { Job } from '../contract/steps.js';
import { DELETED } from './group-type.js';
import {
  anyState,
  canCompare,
  canReconcile,
  canRelease,
  canRepair,
  canRollBack,
  keepsGroupType,
  type Precondition,
} from './preconditions.js';
import type { CohortRecord } from './record.js';

export interface ActionRules {
  /** It changes neither the index nor what is live. */
  readonly readOnly: boolean;
  /** It says what the cohort should hold, so a newer request of this kind replaces an older one. */
  readonly superseding: boolean;
  /** Asked for by hand, it interrupts the running request and goes ahead of those that wait. */
  readonly urgent: boolean;
  /** It pauses automatic refreshes, for this reason. */
  readonly pausing: string | undefined;
  readonly precondition: Precondition;
}

// biome-ignore format: a table
export const ACTIONS: Readonly<Record<Action, ActionRules>> = {
  sync:      { readOnly: false, superseding: true,  urgent: false, pausing: undefined,            precondition: anyState },
  rollback:  { readOnly: false, superseding: true,  urgent: true,  pausing: 'it was rolled back', precondition: canRollBack },
  delete:    { readOnly: false, superseding: true,  urgent: true,  pausing: DELETED,     precondition: anyState },
  release:   { readOnly: false, superseding: true,  urgent: false, pausing: HANDED_BACK,          precondition: canRelease },
  repair:    { readOnly: false, superseding: false, urgent: false, pausing: undefined,            precondition: canRepair },
  reconcile: { readOnly: false, superseding: false, urgent: false, pausing: undefined,            precondition: canReconcile },
  verify:    { readOnly: true,  superseding: false, urgent: false, pausing: undefined,            precondition: canCompare },
  'dry-run': { readOnly: true,  superseding: false, urgent: false, pausing: undefined,            precondition: canCompare },
};

/** Throws unless the request makes sense for the cohort as it stands. */
export function assertPrecondition(record: CohortRecord, job: Job): void {
  keepsGroupType(record, job);
  ACTIONS[job.action].precondition(record, job);
}

export function isReadOnly({ action }: { readonly action: Action }): boolean {
  return ACTIONS[action].readOnly;
}
