import type { VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import prettyBytes from 'pretty-bytes';
import { counted, formatCount } from '../../../../contract/figures.js';
import { type CohortStatus, isFailing } from '../../../../contract/status.js';
import type { Filter, Fleet, Whole } from '../../protocol.js';
import { Ask } from '../acting/acting.js';
import { pauseAll, resumeAll } from '../acting/questions.js';
import { useCall } from '../api.js';
import { useLinkWith, usePageNumber, useTitle } from '../links.js';
import { Ago, Change, CohortName, Progress, State, Tile, Trend } from '../parts/figures.js';
import { Choices, Search } from '../parts/inputs.js';
import { Age, Awaited, Empty, Notice } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { shareOf, spanOf } from '../words.js';

const FILTERS: Readonly<Record<Filter, string>> = {
  all: 'All',
  attention: 'Problems',
  running: 'Running',
  paused: 'Paused',
  deleted: 'Deleted',
};

export function CohortsPage(): VNode {
  const { search = '', show = 'all', owner } = useLocation().query;
  const loaded = useCall('cohorts', { search, show: show as Filter, owner, page: usePageNumber() }, 1500);
  const { counts, whole } = loaded.data ?? {};
  useTitle('Cohorts');
  return (
    <>
      <div class="heading">
        <h1>Cohorts</h1>
        {whole && counts && (
          <div class="buttons">
            {whole.isAllPaused && <Ask question={resumeAll}>Resume all</Ask>}
            {counts.all > counts.paused && (
              <Ask question={() => pauseAll(counts.all - counts.paused)}>Pause all</Ask>
            )}
          </div>
        )}
      </div>
      <Awaited loaded={loaded}>
        {(fleet) => (
          <>
            <Age seconds={fleet.ageSeconds} />
            <Summary fleet={fleet} />
            {fleet.counts.all + fleet.counts.deleted > 0 ? (
              <List fleet={fleet} />
            ) : (
              <NoCohorts isScoped={!fleet.whole} />
            )}
          </>
        )}
      </Awaited>
    </>
  );
}

function NoCohorts({ isScoped }: { isScoped: boolean }): VNode {
  return isScoped ? (
    <Empty title="Your key covers no cohort yet">Ask whoever gave it to you which cohorts it is for.</Empty>
  ) : (
    <Empty title="No cohorts yet">
      Load one with <code>cohort-sync sync</code>. If you expected some, check the address and the prefix
      above.
    </Empty>
  );
}

function Summary({ fleet: { counts, members, whole } }: { fleet: Fleet }): VNode {
  const troubles = {
    'The vault needs attention': whole?.vault?.problem,
    'The config was rejected': whole?.configRejected,
  };
  return (
    <>
      {Object.entries(troubles).map(
        ([title, text]) =>
          text && (
            <Notice key={title} tone="bad" title={title}>
              <p>{text}</p>
            </Notice>
          ),
      )}
      <dl class="card tiles">
        <Tile label="Cohorts" value={formatCount(counts.all)}>
          {counted(members, 'membership')}
        </Tile>
        <Tile label="Problems" value={counts.attention ? formatCount(counts.attention) : 'None'}>
          Failed, held or stale
        </Tile>
        {whole?.memory && <Memory {...whole.memory} />}
        {whole && <Vault vault={whole.vault} />}
      </dl>
    </>
  );
}

function Memory({ used, limit }: NonNullable<Whole['memory']>): VNode {
  return (
    <Tile label="Redis's memory" value={prettyBytes(used)}>
      {limit ? `${shareOf(used, limit)} of ${prettyBytes(limit)}` : 'No limit is set'}
    </Tile>
  );
}

function Vault({ vault }: Pick<Whole, 'vault'>): VNode {
  if (!vault)
    return (
      <Tile label="Vault" value="None">
        Nothing outlasts a loss of Redis
      </Tile>
    );
  const lag = vault.behindSeconds > 0 ? `${spanOf(vault.behindSeconds)} behind` : 'Up to date';
  return (
    <Tile label="Vault" value={vault.problem ? 'In trouble' : lag}>
      <span title={vault.location}>
        {vault.keepsAllMembers ? 'Keeps everything' : 'Keeps decisions and pushes'}
      </span>
    </Tile>
  );
}

function List({ fleet: { page, counts, owners } }: { fleet: Fleet }): VNode {
  const { query, route } = useLocation();
  const linkWith = useLinkWith();
  const trends = new Map(useCall('trends', { cohorts: page.rows.map(({ cohort }) => cohort) }, 5000).data);
  const links = (Object.keys(FILTERS) as Filter[])
    .filter((show) => show !== 'deleted' || counts.deleted > 0)
    .map((show) => ({
      label: FILTERS[show],
      href: linkWith({ show: show === 'all' ? undefined : show }),
      isCurrent: show === (query.show ?? 'all'),
      count: show === 'all' ? undefined : counts[show],
    }));
  const columns: (Column<CohortStatus> | false)[] = [
    { heading: 'Cohort', kind: 'lead', cell: (status) => <Name status={status} /> },
    {
      heading: 'State',
      kind: 'state',
      cell: (status) => (status.running ? <Progress running={status.running} /> : <State status={status} />),
    },
    owners.length > 0 && { heading: 'Owner', kind: 'minor dim', cell: ({ owner }) => owner },
    { heading: 'Members', kind: 'number labelled', cell: ({ digest, size }) => digest && formatCount(size) },
    { heading: 'Trend', kind: 'minor', cell: ({ cohort }) => <Trend sizes={trends.get(cohort) ?? []} /> },
    {
      heading: 'Last change',
      kind: 'number minor',
      cell: ({ lastChange }) => lastChange && <Change {...lastChange} />,
    },
    {
      heading: 'Refreshed',
      kind: 'number dim end',
      cell: ({ lastChanged, lastChecked = lastChanged }) => lastChecked && <Ago time={lastChecked} />,
    },
  ];
  return (
    <>
      <div class="tools">
        <Search
          label="Search cohorts"
          value={query.search ?? ''}
          onChange={(search) => route(linkWith({ search }), true)}
        />
        <Choices label="Show" kind="chips" links={links} />
        {owners.length > 1 && (
          <select
            class="last"
            aria-label="Owner"
            value={query.owner ?? ''}
            onChange={(event) => route(linkWith({ owner: event.currentTarget.value }))}
          >
            <option value="">Any owner</option>
            {owners.map((owner) => (
              <option key={owner} value={owner}>
                {owner}
              </option>
            ))}
          </select>
        )}
      </div>
      {page.total > 0 ? (
        <Table label="Cohorts" columns={columns} page={page} keyOf={({ cohort }) => cohort} />
      ) : (
        <Empty title="No cohort matches">
          <a href="/">Show them all.</a>
        </Empty>
      )}
    </>
  );
}

function Name({ status }: { status: CohortStatus }): VNode {
  const { cohort, description, lastError, advice, held } = status;
  const [tone, text] = isFailing(status)
    ? ['bad', lastError?.message ?? advice]
    : held
      ? ['warn', held.reason]
      : ['', description];
  return (
    <>
      <CohortName cohort={cohort} />
      {text && <p class={`aside ${tone}`}>{text}</p>}
    </>
  );
}
