import { Candidates } from '../blocks/candidates.js';
import { packIds } from '../blocks/revise.js';
import { quoted } from '../contract/errors.js';
import { type Formula, inputsOf } from '../contract/formula.js';
import { formulaOf } from '../core/content.js';
import type { CohortRecord } from '../core/record.js';
import type { Store } from '../store/store.js';
import { Ancestry } from './ancestry.js';
import { sampleOf } from './evaluation.js';

/** A stored id, with the cohorts that the index has it in. */
interface Person {
  readonly id: string;
  readonly cohorts: readonly string[];
  readonly isPinned: boolean;
}

/** Which input or sample decides about an id. Undefined for a cohort that is not computed. */
export async function explainFormula(
  store: Store,
  record: CohortRecord,
  person: Person,
): Promise<string | undefined> {
  const formula = formulaOf(record);
  if (!formula) return undefined;
  const obstacle = (await Ancestry.read(store, inputsOf(formula))).obstacleTo(record, formula);
  if (obstacle) return obstacle.message;

  const conditions = conditionsOf(record.cohort, formula, person);
  const unmet = conditions.filter(([isMet]) => !isMet);
  const facts = (unmet.length > 0 ? unmet : conditions).map(([, fact]) => fact);
  const lags = !person.isPinned && person.cohorts.includes(record.cohort) !== (unmet.length === 0);
  return (
    `The formula ${unmet.length > 0 ? 'leaves it out' : 'takes it in'}: it is ${facts.join(', and ')}.` +
    (lags ? ` The cohort has not followed that${record.paused ? ', as it is paused' : ' yet'}.` : '')
  );
}

type Condition = readonly [isMet: boolean, fact: string];

function conditionsOf(
  cohort: string,
  { allOf, anyOf, noneOf, percent }: Formula,
  { id, cohorts }: Person,
): Condition[] {
  const has = (input: string): boolean => cohorts.includes(input);
  const factOf = (input: string): string => `${has(input) ? '' : 'not '}in ${quoted(input)}`;
  const conditions: Condition[] = (allOf ?? []).map((input) => [has(input), factOf(input)]);
  const match = anyOf?.find(has);
  if (anyOf)
    conditions.push(
      match === undefined ? [false, `in none of (${anyOf.map(quoted).join(', ')})`] : [true, factOf(match)],
    );
  for (const input of noneOf ?? []) conditions.push([!has(input), factOf(input)]);
  if (percent === undefined) return conditions;

  const candidates = new Candidates();
  candidates.reset(1);
  candidates.add(packIds([id]));
  candidates.keepSample(sampleOf(cohort, percent));
  const isSampled = candidates.list().count === 1;
  return [...conditions, [isSampled, `${isSampled ? 'inside' : 'outside'} the ${percent}% sample`]];
}
