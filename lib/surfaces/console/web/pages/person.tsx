import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { PersonEntry } from '../../../../person/schema.js';
import type { Inputs } from '../../protocol.js';
import { Ask } from '../acting/acting.js';
import { pin, unpin } from '../acting/questions.js';
import { events, useCall } from '../api.js';
import { useTitle } from '../links.js';
import { Ago, Badge, CohortName } from '../parts/figures.js';
import { type Fields, submitting, VERBATIM } from '../parts/inputs.js';
import { Awaited, Empty } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { useViewer } from '../viewer.js';
import { forPeople } from '../words.js';

type Person = Inputs['person'];

/** The id is kept only here, out of the URL and the browser's history, so that Back still finds it. */
let lastAsked: Person | undefined;
events.addEventListener('session', () => {
  lastAsked = undefined;
});

export function PersonPage(): VNode {
  const [person, setPerson] = useState(lastAsked);
  const { groupTypes = [] } = useCall('cohorts', {}).data ?? {};
  useTitle('Find a person');
  const find = (fields: Fields): void => {
    lastAsked = { id: fields('id').trim(), groupType: fields('groupType') || undefined };
    setPerson(lastAsked);
    events.dispatchEvent(new Event('changed'));
  };
  return (
    <>
      <h1>Find a person</h1>
      <form class="tools" onSubmit={submitting(find)}>
        <label class="field">
          Their id
          <input {...VERBATIM} name="id" required defaultValue={person?.id} />
        </label>
        {groupTypes.length > 1 && (
          <select name="groupType" aria-label="Group type">
            <option value="">Any group type</option>
            {groupTypes.map((type) => (
              <option key={type} value={type} selected={type === person?.groupType}>
                {type}
              </option>
            ))}
          </select>
        )}
        <button type="submit" class="primary">
          Find
        </button>
      </form>
      {person ? (
        <Cohorts key={JSON.stringify(person)} person={person} />
      ) : (
        <Empty title="Why does someone see a feature?">
          Enter their id as your applications know it. You get each of their cohorts, since when, and why.
        </Empty>
      )}
    </>
  );
}

function Cohorts({ person }: { person: Person }): VNode {
  const { id } = person;
  const { coversAll } = useViewer();
  const columns: Column<PersonEntry>[] = [
    { heading: 'Cohort', kind: 'lead', cell: ({ cohort }) => <CohortName cohort={cohort} /> },
    {
      heading: 'Member',
      cell: ({ member }) => (
        <Badge tone={member ? 'good' : 'plain'}>{member ? 'member' : 'not a member'}</Badge>
      ),
    },
    { heading: 'Since', kind: 'dim labelled', cell: ({ since }) => since && <Ago time={since} /> },
    { heading: 'Why', kind: 'wide', cell: ({ reason }) => forPeople(reason) },
    {
      heading: 'Actions',
      kind: 'actions end',
      cell: ({ cohort, member, pin: pinned }) => (
        <div class="buttons">
          <Ask
            kind="small"
            question={() => (pinned ? unpin(cohort, id, false) : pin({ cohort, id, isMember: member }))}
          >
            {pinned ? 'Unpin' : member ? 'Pin out' : 'Pin in'}
          </Ask>
        </div>
      ),
    },
  ];
  return (
    <Awaited loaded={useCall('person', person)}>
      {(rows) => (
        <>
          <div class="heading">
            <h2>
              Cohorts of <code>{id}</code>
            </h2>
            <Ask question={() => pin({ id })}>Pin in another cohort</Ask>
          </div>
          {rows.length > 0 ? (
            <Table
              label="Their cohorts"
              columns={columns}
              page={{ rows, number: 1, pages: 1, total: rows.length }}
              keyOf={({ cohort }) => cohort}
            />
          ) : (
            <Empty
              title={coversAll ? 'This id is in no cohort' : 'This id is in no cohort that your key covers'}
            >
              Check its spelling, its capitals and its group type.
            </Empty>
          )}
        </>
      )}
    </Awaited>
  );
}
