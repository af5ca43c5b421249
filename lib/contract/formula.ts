// A *formula* is a source that is made of other cohorts, its *inputs*.

import * as z from 'zod';
import { quoted } from './errors.js';
import { cohortIdSchema } from './names.js';

/** A worker holds two buckets of each. */
const MAX_INPUTS = 32;

/** Who is in a computed cohort. Each part that is given narrows it. */
export interface Formula {
  /** Is in every one of these cohorts. */
  readonly allOf?: readonly string[] | undefined;
  /** Is in at least one of these. */
  readonly anyOf?: readonly string[] | undefined;
  /** Is in none of these. */
  readonly noneOf?: readonly string[] | undefined;
  /** Is in a stable sample of this size, from 0 to 100 in steps of 0.01. */
  readonly percent?: number | undefined;
}

/** An empty list is refused, as it is more likely a slip than a wish. */
const cohortList = (meaning: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z
    .array(cohortIdSchema, 'must be a list of cohorts')
    .min(1, 'must name a cohort, or be left out')
    .optional()
    .describe(`Members are in ${meaning} of these cohorts.`);

const BAD_PERCENT = 'must be a number from 0 to 100, with at most two decimals';

export const FORMULA_FIELDS = {
  allOf: cohortList('every one'),
  anyOf: cohortList('at least one'),
  noneOf: cohortList('none'),
  percent: z
    .number(BAD_PERCENT)
    .refine(
      (percent) => percent >= 0 && percent <= 100 && Number(percent.toFixed(2)) === percent,
      BAD_PERCENT,
    )
    .optional()
    .describe("Keeps a stable sample of the formula's members."),
};

/** It gives each formula in one spelling, so that two can be compared as text. */
export const formulaSchema: z.ZodType<Formula, Formula> = z
  .strictObject(FORMULA_FIELDS)
  .refine(({ allOf, anyOf }) => allOf ?? anyOf, 'needs allOf or anyOf, as there is no cohort of everyone')
  .refine((formula) => inputsOf(formula).length <= MAX_INPUTS, `must name at most ${MAX_INPUTS} cohorts`)
  .transform(({ allOf, anyOf, noneOf, percent }) => ({
    ...(allOf && { allOf: sorted(allOf) }),
    ...(anyOf && { anyOf: sorted(anyOf) }),
    ...(noneOf && { noneOf: sorted(noneOf) }),
    ...(percent !== undefined && { percent }),
  }));

export function isFormula(source: unknown): source is Formula {
  if (typeof source !== 'object' || source === null) return false;
  return Object.keys(FORMULA_FIELDS).some((field) => Reflect.get(source, field) !== undefined);
}

/** Takes a formula too. It is not a union, whose error would not name the field that is wrong. */
export function orFormula<Output, Input>(
  other: z.ZodType<Output, Input>,
): z.ZodType<Output | Formula, Input | Formula> {
  return z.custom<Input | Formula>().transform((source, context) => {
    const { data, error } = (isFormula(source) ? formulaSchema : other).safeParse(source);
    for (const { path, message } of error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
    return data!;
  });
}

export function inputsOf({ allOf = [], anyOf = [], noneOf = [] }: Formula = {}): string[] {
  return sorted([...allOf, ...anyOf, ...noneOf]);
}

export function isSameFormula(a: Formula | undefined, b: Formula | undefined): boolean {
  return a !== undefined && JSON.stringify(a) === JSON.stringify(b);
}

/** For people to read. */
export function describeFormula({ allOf, anyOf, noneOf, percent }: Formula): string {
  const parts = Object.entries({ all: allOf, any: anyOf, none: noneOf }).flatMap(([word, cohorts]) =>
    cohorts ? [`${word} of (${cohorts.map(quoted).join(', ')})`] : [],
  );
  return `${percent === undefined ? '' : `${percent}% of those in `}${parts.join(' and ')}`;
}

/** A path of inputs from a cohort back to itself, as a sentence. Undefined if there is none. */
export function describeCycle(cohort: string, inputs: (of: string) => readonly string[]): string | undefined {
  const paths = new Map(inputs(cohort).map((input) => [input, [input]]));
  for (const [reached, path] of paths)
    for (const input of inputs(reached)) if (!paths.has(input)) paths.set(input, [...path, input]);
  const cycle = paths.get(cohort)?.map(quoted).join(', which uses ');
  return cycle && `Cohort ${quoted(cohort)} cannot be computed from itself: it uses ${cycle}.`;
}

function sorted(cohorts: readonly string[]): string[] {
  return [...new Set(cohorts)].sort();
}
