import type { Explanation } from '../history/schema.js';

/** One cohort's part of all that is known about a person. */
export interface PersonEntry extends Explanation {
  readonly groupType: string;
  readonly pin?: 'in' | 'out' | undefined;
}
