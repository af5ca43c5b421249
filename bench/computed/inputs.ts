// The formula is "in a and b, and not in c". Each input is a later version of one generated cohort, so the members
// are a known range of serial numbers: four fifths of an input at first.
import type { FileSpec } from '../refresh/files.js';
import type { RigOptions } from '../refresh/rig.js';

export interface ComputedPlan extends RigOptions {
  readonly size: number;
  readonly rounds: number;
}

const FIRST_VERSIONS = { a: 0, b: 10, c: 90 };
export type InputName = keyof typeof FIRST_VERSIONS;
export const INPUTS = Object.keys(FIRST_VERSIONS) as InputName[];

/** Each change replaces 1% of the input's ids. */
export function specOf({ size }: ComputedPlan, input: InputName, changes = 0): FileSpec {
  return { size, churn: 0.01, version: FIRST_VERSIONS[input] + changes, shuffle: true };
}
