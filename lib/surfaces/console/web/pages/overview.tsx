import type { VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import prettyBytes from 'pretty-bytes';
import { counted, formatCount } from '../../../../contract/figures.js';
import { type CohortStatus, memoryOf } from '../../../../contract/status.js';
import { useCall } from '../api.js';
import { useLinkWith } from '../links.js';
import { Ago, Change, CohortName, Facts, Tile } from '../parts/figures.js';
import { CohortInput, submitting } from '../parts/inputs.js';
import { Plots } from '../parts/plots.js';
import { Awaited, Empty } from '../parts/states.js';
import { spanOf } from '../words.js';

export function Overview({ status }: { status: CohortStatus }): VNode {
  const { cohort, size, groupType, lastChange, lastChanged, lastChecked, staleAfter, indexBytes } = status;
  return (
    <>
      <dl class="card tiles">
        <Tile label="Members" value={formatCount(size)}>
          Group type {groupType}
        </Tile>
        <Tile label="Last change" value={lastChange ? <Change {...lastChange} /> : 'None'}>
          {lastChanged && <Ago time={lastChanged} />}
        </Tile>
        <Tile label="Refreshed" value={lastChecked ? <Ago time={lastChecked} /> : 'Never'}>
          {staleAfter && `Stale after ${spanOf(staleAfter)}`}
        </Tile>
        <Tile label="Memory" value={prettyBytes(memoryOf(status))}>
          About {prettyBytes(indexBytes ?? 0)} of it the index
        </Tile>
      </dl>
      <Awaited loaded={useCall('series', { cohort, lastChanged })}>
        {(series) =>
          series.times.length > 1 ? (
            <Plots series={series} />
          ) : (
            <Empty title="Nothing to plot yet">The plots begin with its second version.</Empty>
          )
        }
      </Awaited>
      <div class="pair">
        <Definition status={status} />
        <Overlap cohort={cohort} />
      </div>
    </>
  );
}

function Definition({ status }: { status: CohortStatus }): VNode {
  const { owner, definition, source, idScheme, inbox, formula, behind, dependants } = status;
  const { allOf, anyOf, noneOf, percent } = formula ?? {};
  const names = (cohorts: readonly string[] = []): VNode[] | false =>
    cohorts.length > 0 &&
    cohorts.map((cohort, at) => (
      <span key={at}>
        {at > 0 && ', '}
        {cohort ? (
          <CohortName cohort={cohort} />
        ) : (
          <span class="dim">a cohort that your key does not cover</span>
        )}
      </span>
    ));
  const rules = Object.entries(definition?.settings ?? {}).map((rule) => rule.join(' '));
  return (
    <section class="card padded stack">
      <h2>Definition</h2>
      <Facts
        of={{
          Owner: owner,
          Source: !formula && (definition?.source ?? source?.location),
          'In all of': names(allOf),
          'In any of': names(anyOf),
          'In none of': names(noneOf),
          Sample: percent !== undefined && `${percent}%`,
          Inputs: behind && 'They have changed, and it has yet to follow',
          'Used by': names(dependants),
          Exported: source?.written && <Ago time={source.written} />,
          Pushes: inbox && (inbox.waiting ? `${counted(inbox.ids, 'id')} waiting` : 'None is waiting'),
          Ids: [idScheme?.lowercase && 'lowercased', idScheme?.keyCheck && 'hashed']
            .filter(Boolean)
            .join(' and '),
          Rules: rules.join(', '),
          'Defined by': definition?.configured ? 'A config' : 'A command or a push',
        }}
      />
    </section>
  );
}

function Overlap({ cohort }: { cohort: string }): VNode {
  const { query, route } = useLocation();
  const linkWith = useLinkWith();
  return (
    <section class="card padded stack">
      <h2>Overlap</h2>
      <form class="tools" onSubmit={submitting((fields) => route(linkWith({ with: fields('cohort') })))}>
        <CohortInput label="Compare its members with those of" initial={query.with} />
        <button type="submit">Compare</button>
      </form>
      {query.with && <Shares key={query.with} first={cohort} second={query.with} />}
    </section>
  );
}

function Shares({ first, second }: { first: string; second: string }): VNode {
  return (
    <Awaited loaded={useCall('overlap', { cohorts: [first, second] })}>
      {({ onlyFirst, both, onlySecond }) => {
        const shares = [
          [`Only in ${first}`, onlyFirst],
          ['In both', both],
          [`Only in ${second}`, onlySecond],
        ] as const;
        return (
          <>
            <div class="shares">
              {shares.map(
                ([label, count], at) =>
                  count > 0 && <span key={label} class={`share-${at}`} style={{ flex: `${count} 1 2px` }} />,
              )}
            </div>
            <ul class="legend">
              {shares.map(([label, count], at) => (
                <li key={at} class={`share-${at}`}>
                  {label} <strong>{formatCount(count)}</strong>
                </li>
              ))}
            </ul>
          </>
        );
      }}
    </Awaited>
  );
}
