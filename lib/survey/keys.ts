import { Keys, markerTags } from '../store/keys.js';

export interface SurveyKeys {
  readonly turn: string;
  readonly missing: string;
  /** One in each marker's slot. */
  readonly tokens: readonly string[];
  extract(cohort: string): string;
  page(cohort: string, at: number): string;
}

export function surveyKeys({ prefix }: Keys, groupType: string): SurveyKeys {
  const start = `${prefix}:survey:${encodeURIComponent(groupType)}`;
  const extract = (cohort: string): string => `${start}:extract:${encodeURIComponent(cohort)}`;
  return {
    turn: `${start}:turn`,
    missing: `${start}:missing`,
    tokens: markerTags().map((tag) => `${start}:token:{${tag}}`),
    extract,
    page: (cohort, at) => `${extract(cohort)}:${at}`,
  };
}
