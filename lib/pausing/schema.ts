/** Why a cohort is paused that nothing but a pause of all has stopped. */
export const WITH_ALL = 'all cohorts were paused';

/** What a pause or a resume of all cohorts has done. */
export interface Switched {
  /** Those that it has paused or resumed. */
  readonly cohorts: string[];
  /** A sentence for each cohort that failed. */
  readonly problems: string[];
}
