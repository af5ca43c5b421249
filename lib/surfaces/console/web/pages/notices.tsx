// What is going on with a cohort, or has gone wrong, and what can be done about it.

import type { VNode } from 'preact';
import { counted, formatCount } from '../../../../contract/figures.js';
import type { Result } from '../../../../contract/result.js';
import { type CohortStatus, isFailing } from '../../../../contract/status.js';
import { Ask } from '../acting/acting.js';
import { approve, undo } from '../acting/questions.js';
import { useCall } from '../api.js';
import { Ago, Facts, Progress } from '../parts/figures.js';
import { Notice } from '../parts/states.js';
import { nameOf, spanOf } from '../words.js';

export function Notices({ status }: { status: CohortStatus }): VNode {
  const { running, waitingFor, held, paused, deleted, stale, staleAfter = 0, drift, inbox } = status;
  return (
    <>
      {running && (
        <Notice tone="busy" title={`Running: ${nameOf(running.action)}`}>
          <Progress running={running} />
          {waitingFor && <p>It waits for {waitingFor}.</p>}
        </Notice>
      )}
      {isFailing(status) && <Failure status={status} />}
      {held && <Held key={held.digest} status={status} held={held} />}
      {stale && (
        <Notice tone="warn" title="Stale">
          <p>No refresh has succeeded for over {spanOf(staleAfter)}. Check its source and its schedule.</p>
        </Notice>
      )}
      {drift ? (
        <Notice tone="warn" title="The index has drifted">
          <p>
            The last check found {counted(drift, 'wrong entry', 'wrong entries')}. Run{' '}
            <code>cohort-sync verify --repair</code>.
          </p>
        </Notice>
      ) : null}
      {paused && !deleted && (
        <Notice tone="plain" title="Automatic refreshes are paused">
          <p>
            That began <Ago time={paused.since} />, because {paused.reason}.
            {inbox?.waiting ? ` Pushes are waiting, with ${counted(inbox.ids, 'id')}.` : ''}
          </p>
        </Notice>
      )}
    </>
  );
}

function Failure({ status }: { status: CohortStatus }): VNode {
  const { lastError, advice, held, damage, unfinished, running, rollbackRestores } = status;
  const action = rollbackRestores === 'live' && !running && <Ask question={() => undo(status)}>Undo</Ask>;
  return (
    <Notice tone="bad" title={lastError ? 'The last request failed' : 'It needs mending'} action={action}>
      {lastError && <p>{lastError.message}</p>}
      {advice && !held && (damage || unfinished || !lastError) && <p>{advice}</p>}
      {lastError?.at && (
        <p class="hint">
          {lastError.name}, <Ago time={lastError.at} />
        </p>
      )}
    </Notice>
  );
}

function Held({ status, held }: { status: CohortStatus; held: Result }): VNode {
  const { reason, size, added, removed, digest } = held;
  const samples = useCall('samples', { cohort: status.cohort, digest: digest! }).data;
  const action = (
    <Ask kind="primary" question={() => approve(status, held)}>
      Approve
    </Ask>
  );
  return (
    <Notice tone="warn" title="A new version is held" action={action}>
      <p>{reason} Applications still see the live version.</p>
      <Facts
        of={{
          Members: `${formatCount(status.size)} → ${formatCount(size)}`,
          'Would join': <Sample count={added} ids={samples?.added} />,
          'Would leave': <Sample count={removed} ids={samples?.removed} />,
          'It expires': status.heldVersion && <Ago time={status.heldVersion.keptUntil} />,
        }}
      />
    </Notice>
  );
}

function Sample({ count, ids = [] }: { count: number; ids: readonly string[] | undefined }): VNode {
  return (
    <span class="ids">
      {formatCount(count)}
      {ids.length > 0 && ', such as '}
      {ids.map((id) => (
        <code key={id}>{id}</code>
      ))}
    </span>
  );
}
