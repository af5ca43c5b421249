// Other cohorts as an input. A formula is loaded whole, like an export. After that, the buckets in which an input has
// changed are worked out again, like edits.

import { describeFormula, type Formula, inputsOf } from '../contract/formula.js';
import { formulaOf } from '../core/content.js';
import { type CohortRecord, heldBy, versionOf } from '../core/record.js';
import type { Input, Revision } from '../feature/input.js';
import type { Lease } from '../feature/work.js';
import { pourInto, type ReadContext, type Reading } from '../sources/reading.js';
import type { Change } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { admission } from './admission.js';
import { Ancestry, allInputsOf } from './ancestry.js';
import { Evaluation } from './evaluation.js';
import { addLinks, linksOf, removeLinks } from './links.js';
import {
  awaitedFormula,
  COMPUTED,
  computedPart,
  forgetFormula,
  noteSighting,
  refuseRevision,
  settleFormula,
  waitingFormula,
} from './rules.js';
import { readStatus } from './status.js';

export const computedInput: Input = {
  name: COMPUTED,
  label: 'a change in its inputs',
  admission,
  observe,
  revise,
  remove: removeLinks,
  forget: forgetFormula,
  readStatus,
  edits: {
    readRevision: async () => 0,
    hasEditsAfter: () => false,
    waiting: waitingFormula,
    takeUp: async () => {},
    refuse: refuseRevision,
    settle: settleFormula,
  },
};

async function observe(store: Store, record: CohortRecord): Promise<Change<void> | undefined> {
  // A rollback or an accept can put another version's formula in force.
  const formulas = Object.values(record.versions).map(({ formula }) => formula);
  await addLinks(store, linksOf(record.cohort, formulaOf(record), awaitedFormula(record), ...formulas));
  const [inputs, known] = [allInputsOf(record), computedPart.of(record)?.sighting];
  if (inputs.length === 0 && !known) return undefined;
  const sighting = (await Ancestry.read(store, inputs)).sightingFor(record);
  if (JSON.stringify(sighting) === JSON.stringify(known)) return undefined;
  return (current, now) => noteSighting(current, now, sighting);
}

/** With an obstacle the version stays as it is, and status says why. */
async function revise(
  { store, job }: Lease,
  record: CohortRecord,
  base: string | undefined,
): Promise<Revision | undefined> {
  const formula = versionOf(record, base)?.formula;
  if (!formula || record.paused) return undefined;
  const ancestry = await Ancestry.read(store, inputsOf(formula));
  if (ancestry.obstacleTo(record, formula)) return undefined;
  const evaluation = new Evaluation(record, formula, ancestry);
  const { held } = evaluation;
  if (held.revision === computedPart.of(record)?.tooLarge && (job.content || !job.force)) return undefined;

  const buckets = evaluation.changedSince(heldBy(record, base, COMPUTED));
  const contents = evaluation.read(store, buckets);
  return {
    held,
    buckets,
    of: async (bucket) => (buckets.includes(bucket) ? { content: (await contents.next()).value! } : {}),
    labels: buckets.length > 0 ? { source: computedInput.label } : undefined,
  };
}

/** Gives the sink every member of a formula. `live` is the live version's id, if that may be trusted. */
export async function readFormula(
  { store, job, signal }: Lease,
  { record, formula, live }: { record: CohortRecord; formula: Formula; live: string | undefined },
  context: ReadContext,
): Promise<Reading> {
  const dependant = { ...record, groupType: job.groupType ?? record.groupType };
  // First, so that whoever promotes an input from now on finds this cohort.
  if (job.action !== 'dry-run') await addLinks(store, linksOf(record.cohort, formula));
  const ancestry = await Ancestry.read(store, inputsOf(formula));
  const obstacle = ancestry.obstacleTo(dependant, formula);
  if (obstacle) throw obstacle;
  const evaluation = new Evaluation(record, formula, ancestry);
  const isInForce = live !== undefined && versionOf(record, live)!.formula !== undefined;
  if (isInForce && heldBy(record, live, COMPUTED).revision === evaluation.held.revision)
    return { kind: 'not-modified' };

  const buckets = [...evaluation.sums.keys()];
  let [rows, done] = [0, 0];
  for await (const ids of evaluation.read(store, buckets)) {
    signal.throwIfAborted();
    await pourInto(context.sink, ids);
    rows += ids.count;
    context.onProgress(++done, buckets.length);
  }
  const origin = { source: describeFormula(formula) };
  return { kind: 'read', rows, emptyRows: 0, origin, formula, holds: { [COMPUTED]: evaluation.held } };
}
