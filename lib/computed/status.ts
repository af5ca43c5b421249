import type { CohortStatus } from '../contract/status.js';
import { formulaOf } from '../core/content.js';
import { isDeleted } from '../core/health.js';
import { type CohortRecord, heldBy } from '../core/record.js';
import type { StatusAmendment } from '../feature/feature.js';
import type { Store } from '../store/store.js';
import { dependantsAmong } from './admission.js';
import { Ancestry, allInputsOf } from './ancestry.js';
import { readLinks } from './links.js';
import { COMPUTED, computedPart, leadingFormula, TOO_LARGE } from './rules.js';

export async function readStatus(store: Store, records: readonly CohortRecord[]): Promise<StatusAmendment> {
  const shown = new Set(records.map(({ cohort }) => cohort));
  const linked = new Set(
    (await readLinks(store)).flatMap(([input, dependant]) => (shown.has(input) ? [dependant] : [])),
  );
  const ancestry = await Ancestry.read(store, [...linked, ...records.flatMap(allInputsOf)]);
  const computed = [...linked].sort().flatMap((cohort) => ancestry.record(cohort) ?? []);
  return (status, record) => {
    const dependants = dependantsAmong(computed, record.cohort);
    const own = isDeleted(record) ? status : withFormula(status, record, ancestry);
    return dependants.length > 0 ? { ...own, dependants } : own;
  };
}

function withFormula(status: CohortStatus, record: CohortRecord, ancestry: Ancestry): CohortStatus {
  const formula = leadingFormula(record);
  if (!formula) return status;
  const { revision } = ancestry.sightingFor(record);
  const isUpToDate =
    formulaOf(record) && revision > 0 && revision === heldBy(record, record.live, COMPUTED).revision;
  const known = { ...status, formula, inputs: allInputsOf(record), behind: !isUpToDate || undefined };

  const obstacle = ancestry.anyObstacleTo(record);
  // It is not tried again until an input changes, and a pin clears the record's own error.
  if (!obstacle && !isUpToDate && !record.lease && revision === computedPart.of(record)?.tooLarge)
    return { ...known, state: 'failed', advice: TOO_LARGE };
  if (!obstacle) return known;
  if (obstacle.isPassing) return { ...known, advice: `${obstacle.message} It goes on once that is loaded.` };
  const { name, message } = obstacle;
  const advice = 'Load or mend that input, or change the formula. The members stay as they are until then.';
  return { ...known, state: 'failed', lastError: { name, message }, advice };
}
