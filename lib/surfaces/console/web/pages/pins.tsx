import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useLocation } from 'preact-iso/router';
import type { CohortStatus } from '../../../../contract/status.js';
import type { Pin } from '../../../../pins/schema.js';
import { Ask } from '../acting/acting.js';
import { unpin } from '../acting/questions.js';
import { useCall } from '../api.js';
import { useLinkWith, usePageNumber } from '../links.js';
import { Ago, Badge } from '../parts/figures.js';
import { Search } from '../parts/inputs.js';
import { Awaited, Empty } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';

export function Pins({ status: { cohort, idScheme, pins } }: { status: CohortStatus }): VNode {
  // It may be an id, so it stays out of the URL.
  const [search, setSearch] = useState('');
  const [{ route }, linkWith] = [useLocation(), useLinkWith()];
  const loaded = useCall('pins', { cohort, search, page: usePageNumber() }, 3000);
  const columns: Column<Pin>[] = [
    { heading: idScheme?.keyCheck ? 'Hashed id' : 'Id', kind: 'lead', cell: ({ id }) => <code>{id}</code> },
    { heading: 'Pin', cell: ({ pin }) => <Badge tone={pin === 'in' ? 'good' : 'plain'}>{pin}</Badge> },
    { heading: 'Made', kind: 'dim minor', cell: ({ time }) => <Ago time={time} /> },
    { heading: 'Ends', kind: 'dim labelled', cell: ({ until }) => (until ? <Ago time={until} /> : 'never') },
    { heading: 'Note', kind: 'wide', cell: ({ note }) => note },
    {
      heading: 'Actions',
      kind: 'actions end',
      cell: ({ id }) => (
        <div class="buttons">
          <Ask kind="small" question={() => unpin(cohort, id, true)}>
            Unpin
          </Ask>
        </div>
      ),
    },
  ];
  const onSearch = (text: string): void => {
    setSearch(text);
    route(linkWith({}), true);
  };
  return (
    <>
      {(search || Boolean(pins?.count)) && (
        <div class="tools">
          <Search label="Search ids and notes" value={search} onChange={onSearch} />
        </div>
      )}
      <Awaited loaded={loaded}>
        {(page) =>
          page.total > 0 ? (
            <Table label="Pins" columns={columns} page={page} keyOf={({ id }) => id} />
          ) : search ? (
            <Empty title="No pin matches">
              {idScheme?.keyCheck ? (
                <a href="/person">These ids are hashed, so find the person instead.</a>
              ) : (
                'Try a part of the id.'
              )}
            </Empty>
          ) : (
            <Empty title="No pins">
              A pin keeps an id in this cohort, or out of it, whatever its source says.
            </Empty>
          )
        }
      </Awaited>
    </>
  );
}
