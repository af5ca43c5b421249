/** What a pause or a resume of all cohorts has done. */
export interface Switched {
  /** Those that it has paused or resumed. */
  readonly cohorts: string[];
  /** A sentence for each cohort that failed. */
  readonly problems: string[];
}
