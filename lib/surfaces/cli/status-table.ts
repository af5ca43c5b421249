import prettyBytes from 'pretty-bytes';
import { formatCount, sum } from '../../contract/figures.js';
import {
  COHORT_STATES,
  type CohortStatus,
  isFailing,
  memoryOf,
  needsAttention,
} from '../../contract/status.js';
import { describeMemory, describeState } from './describe-status.js';
import { ageOf } from './describe-time.js';
import { type Column, table } from './table.js';

const columnsAt = (now: number): readonly Column<CohortStatus>[] => [
  { heading: 'COHORT', cell: ({ cohort }) => cohort },
  { heading: 'STATE', cell: describeState },
  { heading: 'MEMBERS', align: 'right', cell: ({ digest, size }) => digest && formatCount(size) },
  {
    heading: 'LAST CHANGE',
    align: 'right',
    cell: ({ lastChange: change }) =>
      change && `+${formatCount(change.added)} -${formatCount(change.removed)}`,
  },
  { heading: 'CHANGED', cell: ({ lastChanged }) => ageOf(lastChanged, now) },
  { heading: 'CHECKED', cell: ({ lastChecked }) => ageOf(lastChecked, now) },
  { heading: 'SOURCE WRITTEN', cell: ({ source }) => ageOf(source?.written, now) },
  {
    heading: 'MEMORY',
    align: 'right',
    cell: (status) => status.digest && prettyBytes(memoryOf(status)),
  },
];

const OWNER: Column<CohortStatus> = { heading: 'OWNER', cell: ({ owner }) => owner };

/** One row for each cohort with the problems first, then the totals, then a line on each problem's cause. */
export function statusTable(all: readonly CohortStatus[], withDeleted: boolean, now = Date.now()): string[] {
  const shown = all.filter(({ deleted }) => withDeleted || !deleted).sort((a, b) => rankOf(a) - rankOf(b));
  const hidden = all.length - shown.length;
  const hint = hidden > 0 ? [`Not shown: ${formatCount(hidden)} deleted. Add --deleted to see them.`] : [];
  if (shown.length === 0) return [hidden > 0 ? 'No cohorts.' : 'No cohorts yet.', ...hint];

  const rejection = shown.find(({ configRejected }) => configRejected)?.configRejected;
  const causes = [...causesOf(shown), ...(rejection ? ['', rejection] : [])];
  const columns = [...columnsAt(now), ...(shown.some(({ owner }) => owner) ? [OWNER] : [])];
  return [...table(columns, shown), '', totalsOf(shown), ...hint, ...causes];
}

/** Cohorts of one rank stay in the order of their ids. */
function rankOf(status: CohortStatus): number {
  const group = needsAttention(status) ? 0 : status.drift || status.erasure ? 1 : status.deleted ? 3 : 2;
  return group * COHORT_STATES.length + COHORT_STATES.indexOf(status.state);
}

function totalsOf(statuses: readonly CohortStatus[]): string {
  const counts = new Map<string, number>();
  for (const state of statuses.map((status) => describeState({ ...status, running: undefined })))
    counts.set(state, (counts.get(state) ?? 0) + 1);
  const states = [...counts].map(([state, count]) => `${formatCount(count)} ${state}`).join(', ');
  const members = formatCount(sum(statuses.map(({ size }) => size)));
  const cohorts = `${formatCount(statuses.length)} ${statuses.length === 1 ? 'cohort' : 'cohorts'}`;
  return `${cohorts}: ${states}. ${members} members, ${describeMemory(statuses)}.`;
}

/** An outage fails every cohort, and the table must not be lost above a line for each. */
const MAX_CAUSES = 5;

function causesOf(statuses: readonly CohortStatus[]): string[] {
  const causes = statuses.flatMap((status) => {
    const { cohort, state, lastError, held, damage, advice } = status;
    const hold = held && `A new version is held. ${held.reason}`;
    const cause = damage && advice ? advice : (lastError?.message ?? hold ?? advice);
    return isFailing(status) || state === 'held' ? [`${cohort}: ${cause?.split('\n')[0]}`] : [];
  });
  const more = causes.length - MAX_CAUSES;
  const rest = more > 0 ? [`For the other ${formatCount(more)}, run: cohort-sync status <cohort>`] : [];
  return causes.length > 0 ? ['', ...causes.slice(0, MAX_CAUSES), ...rest] : [];
}
