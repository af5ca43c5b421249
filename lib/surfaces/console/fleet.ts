// One page of the list of cohorts, with the figures of them all.

import { sum } from '../../contract/figures.js';
import { COHORT_STATES, type CohortStatus, needsAttention } from '../../contract/status.js';
import { type Filter, type Fleet, PAGE_ROWS, type Page, type Parsed } from './protocol.js';

const FILTERS: Readonly<Record<Filter, (status: CohortStatus) => boolean>> = {
  all: ({ deleted }) => !deleted,
  attention: hasProblem,
  running: ({ running }) => running !== undefined,
  paused: ({ paused, deleted }) => paused !== undefined && !deleted,
  deleted: ({ deleted }) => deleted === true,
};

export function fleetOf(
  statuses: readonly CohortStatus[],
  { search, show, owner, page }: Parsed['cohorts'],
): Omit<Fleet, 'whole' | 'ageSeconds'> {
  const found = statuses
    .filter(FILTERS[show])
    .filter((status) => !owner || status.owner === owner)
    .filter((status) => [status.cohort, status.owner, status.description].some(containing(search)));
  const counts = Object.entries(FILTERS).map(([name, applies]) => [name, statuses.filter(applies).length]);
  return {
    page: pageOf(
      found.sort((a, b) => rankOf(a) - rankOf(b)),
      page,
    ),
    counts: Object.fromEntries(counts),
    members: sum(statuses.map(({ size }) => size)),
    owners: distinct(statuses.map((status) => status.owner)),
    groupTypes: distinct(statuses.map((status) => status.groupType)),
  };
}

/** A page past the end is the last one. */
export function pageOf<Row>(all: readonly Row[], wanted: number): Page<Row> {
  const pages = Math.max(1, Math.ceil(all.length / PAGE_ROWS));
  const number = Math.min(wanted, pages);
  return { rows: all.slice((number - 1) * PAGE_ROWS, number * PAGE_ROWS), number, pages, total: all.length };
}

export function containing(search: string): (text: string | undefined) => boolean {
  const wanted = search.trim().toLowerCase();
  return (text) => text?.toLowerCase().includes(wanted) ?? false;
}

/** A problem of the vault or of the config is shown once, and not for every cohort. */
function hasProblem(status: CohortStatus): boolean {
  return needsAttention({ ...status, vault: undefined, configRejected: undefined }) || Boolean(status.drift);
}

/** Only problems move up, so that rows do not jump about as cohorts refresh. */
function rankOf(status: CohortStatus): number {
  return hasProblem(status) ? COHORT_STATES.indexOf(status.state) : COHORT_STATES.length;
}

function distinct(texts: readonly (string | undefined)[]): string[] {
  return [...new Set(texts)].filter((text) => text !== undefined).sort();
}
