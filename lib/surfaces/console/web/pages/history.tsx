import type { VNode } from 'preact';
import { formatCount } from '../../../../contract/figures.js';
import type { CohortStatus } from '../../../../contract/status.js';
import type { HistoryEntry } from '../../../../history/schema.js';
import { Ask } from '../acting/acting.js';
import { download, rollBack, undo } from '../acting/questions.js';
import { useCall } from '../api.js';
import { usePageNumber } from '../links.js';
import { Badge, Change, When } from '../parts/figures.js';
import { Awaited, Empty } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { nameOf } from '../words.js';

export function History({ status }: { status: CohortStatus }): VNode {
  const { cohort, lastChanged, previous } = status;
  const columns: Column<HistoryEntry>[] = [
    { heading: 'Time', kind: 'when', cell: ({ time }) => <When time={time} /> },
    {
      heading: 'Made by',
      kind: 'wide',
      cell: ({ action, source }) => (
        <p class="aside" title={source ?? undefined}>
          {nameOf(action)}
          {source && ` · ${source}`}
        </p>
      ),
    },
    { heading: 'Members', kind: 'number labelled', cell: ({ size }) => formatCount(size) },
    { heading: 'Change', kind: 'number', cell: (entry) => <Change {...entry} /> },
    { heading: 'Actions', kind: 'actions end', cell: (entry) => <Choices status={status} entry={entry} /> },
  ];
  return (
    <Awaited loaded={useCall('history', { cohort, lastChanged, page: usePageNumber() })}>
      {(page) =>
        page.total > 0 ? (
          <>
            {previous && page.number === 1 && !page.rows[1]?.inReach && (
              <div class="buttons">
                <Ask question={() => undo(status)}>Undo the last refresh</Ask>
              </div>
            )}
            <Table label="History" columns={columns} page={page} keyOf={({ version }) => version} />
          </>
        ) : (
          <Empty title="No history yet">It begins with the next change of this cohort.</Empty>
        )
      }
    </Awaited>
  );
}

function Choices({ status, entry }: { status: CohortStatus; entry: HistoryEntry }): VNode | null {
  if (entry.version === Date.parse(status.lastChanged ?? ''))
    return (
      <div class="buttons">
        <Badge tone="good">live</Badge>
      </div>
    );
  if (!entry.inReach) return null;
  return (
    <div class="buttons">
      <Ask kind="small" question={() => download(status, entry)}>
        Changes since
      </Ask>
      <Ask kind="small" question={() => rollBack(status, entry)}>
        Roll back to this
      </Ask>
    </div>
  );
}
