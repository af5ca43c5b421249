import type { VNode } from 'preact';
import type { ActivityEntry } from '../../../../activity/schema.js';
import { formatCount } from '../../../../contract/figures.js';
import { useCall } from '../api.js';
import { usePageNumber, useTitle } from '../links.js';
import { CohortName, When } from '../parts/figures.js';
import { Awaited, Empty } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { nameOf } from '../words.js';

export function ActivityPage(): VNode {
  useTitle('Activity');
  return (
    <>
      <h1>Activity</h1>
      <ActivityList />
    </>
  );
}

/** Of one cohort, or of all. */
export function ActivityList({ cohort }: { cohort?: string }): VNode {
  const columns: (Column<ActivityEntry> | false)[] = [
    { heading: 'Time', kind: 'when dim', cell: ({ time }) => <When time={time} /> },
    !cohort && { heading: 'Cohort', cell: (entry) => entry.cohort && <CohortName cohort={entry.cohort} /> },
    { heading: 'Action', cell: (entry) => <Action entry={entry} /> },
    { heading: 'By', kind: 'labelled', cell: ({ by }) => by },
    { heading: 'Reason', kind: 'wide', cell: ({ reason }) => reason },
  ];
  return (
    <Awaited loaded={useCall('activity', { cohort, page: usePageNumber() }, 5000)}>
      {(page) =>
        page.total > 0 ? (
          <Table label="Activity" columns={columns} page={page} keyOf={({ id }) => id} />
        ) : (
          <Empty title="No activity yet">Each change will be listed here, with who made it and why.</Empty>
        )
      }
    </Awaited>
  );
}

function Action({ entry: { action, detail, repeated } }: { entry: ActivityEntry }): VNode {
  const notes = [detail, repeated && `${formatCount(repeated.count)} times`].filter(Boolean);
  return (
    <>
      {nameOf(action)} <span class="dim">{notes.join(', ')}</span>
    </>
  );
}
