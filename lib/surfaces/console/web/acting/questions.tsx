// What each action tells its operator, and what it then sends.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted, formatCount } from '../../../../contract/figures.js';
import type { Result } from '../../../../contract/result.js';
import type { CohortStatus } from '../../../../contract/status.js';
import type { HistoryEntry } from '../../../../history/schema.js';
import { Change, Facts, When } from '../parts/figures.js';
import { CohortInput, VERBATIM } from '../parts/inputs.js';
import { describeResult } from '../words.js';
import { perform, type Question } from './acting.js';

const PIN_SPANS = ['1 hour', '1 day', '7 days', '14 days', '30 days', '90 days'];
const THEN_PAUSED = 'Automatic refreshes are then paused, until someone resumes them.';

function liveVersionOf({ lastChanged }: CohortStatus): number {
  return lastChanged ? Date.parse(lastChanged) : 0;
}

function fromTo(from: number, to: number): string {
  return `${formatCount(from)} → ${formatCount(to)}`;
}

/** Computed cohorts follow their inputs. */
function followersOf({ dependants = [] }: CohortStatus): Record<string, string> {
  return {
    'Also changes': dependants.map((cohort) => cohort || 'a cohort that your key does not cover').join(', '),
  };
}

export function refresh(status: CohortStatus): Question {
  const { cohort, size, definition, paused } = status;
  return {
    title: `Refresh ${cohort}`,
    verb: 'Refresh',
    body: (
      <>
        <p>
          Its members become those that its source has now{paused && ', although it is paused'}. A version
          that looks broken is held for approval.
        </p>
        <Facts
          of={{ Source: definition?.source, 'Members now': formatCount(size), ...followersOf(status) }}
        />
        <Preview cohort={cohort} />
      </>
    ),
    action: () => ({ kind: 'refresh', cohort }),
    done: `Refreshed ${cohort}`,
  };
}

/** On request, as it reads the whole source. */
function Preview({ cohort }: { cohort: string }): VNode {
  const [text, setText] = useState<string>();
  const preview = (): void => {
    setText('Reading the source…');
    perform({ kind: 'preview', cohort }, 'A preview of a refresh').then(
      ({ result }) => setText(describeResult(result!)),
      (error: Error) => setText(error.message),
    );
  };
  return (
    <p role="status">
      {text ?? (
        <button type="button" class="small" onClick={preview}>
          Count the changes first
        </button>
      )}
    </p>
  );
}

export function pause({ cohort, size }: CohortStatus): Question {
  return {
    title: `Pause ${cohort}`,
    verb: 'Pause',
    body: (
      <p>
        It keeps its {counted(size, 'member')}. Automatic refreshes stop and pushes wait, until someone
        resumes it. Pins still apply.
      </p>
    ),
    action: () => ({ kind: 'pause', cohort }),
    done: `Paused ${cohort}`,
  };
}

export function resume({ cohort, inbox }: CohortStatus): Question {
  const waiting = inbox?.waiting
    ? ` What was pushed meanwhile is applied now: ${counted(inbox.ids, 'id')}.`
    : '';
  return {
    title: `Resume ${cohort}`,
    verb: 'Resume',
    body: <p>Automatic refreshes go on.{waiting}</p>,
    action: () => ({ kind: 'resume', cohort }),
    done: `Resumed ${cohort}`,
  };
}

export function pauseAll(running: number): Question {
  return {
    title: 'Pause all cohorts',
    verb: 'Pause all',
    isGrave: true,
    body: (
      <p>
        Automatic refreshes stop and pushes wait, for {counted(running, 'cohort')}. They keep their members,
        and look-ups go on.
      </p>
    ),
    action: () => ({ kind: 'pauseAll' }),
    done: 'Paused all cohorts',
  };
}

export function resumeAll(): Question {
  return {
    title: 'Resume all cohorts',
    verb: 'Resume all',
    body: (
      <p>
        It lifts the pauses that “Pause all” made. A cohort that was paused for another reason stays paused.
      </p>
    ),
    action: () => ({ kind: 'resumeAll' }),
    done: 'Lifted the pause of all cohorts',
  };
}

export function approve(status: CohortStatus, held: Result): Question {
  const { cohort, size } = status;
  return {
    title: `Approve the held version of ${cohort}`,
    verb: 'Approve',
    isGrave: true,
    body: (
      <>
        <p>Exactly this version goes live. If the cohort changes before you approve, nothing is done.</p>
        <Facts
          of={{
            Members: fromTo(size, held.size),
            Change: <Change {...held} />,
            Digest: <code>{held.digest}</code>,
            ...followersOf(status),
          }}
        />
      </>
    ),
    action: () => ({ kind: 'approve', cohort, accept: held.digest!, ifVersion: liveVersionOf(status) }),
    done: `Approved the held version of ${cohort}`,
  };
}

export function rollBack(status: CohortStatus, to: HistoryEntry): Question {
  const { cohort, size } = status;
  return {
    title: `Roll back ${cohort}`,
    verb: 'Roll back',
    isGrave: true,
    body: (
      <>
        <p>It gets the members of this version again, with today's pins. {THEN_PAUSED}</p>
        <Facts
          of={{
            Version: <When time={to.time} />,
            Members: fromTo(size, to.size),
            Source: to.source,
            ...followersOf(status),
          }}
        />
      </>
    ),
    action: () => ({ kind: 'rollback', cohort, to: to.version, ifVersion: liveVersionOf(status) }),
    done: `Rolled back ${cohort}`,
  };
}

/** For when history cannot do it: the refresh is unfinished, or its changes are not kept. */
export function undo(status: CohortStatus): Question {
  const { cohort, size, previous, rollbackRestores, rollbackToken } = status;
  const members =
    rollbackRestores === 'previous' && previous ? fromTo(size, previous.size) : formatCount(size);
  return {
    title: `Undo the last refresh of ${cohort}`,
    verb: 'Undo',
    isGrave: true,
    body: (
      <>
        <p>It gets the members that it had before that refresh. {THEN_PAUSED}</p>
        <Facts of={{ Members: members, ...followersOf(status) }} />
      </>
    ),
    action: () => ({ kind: 'rollback', cohort, rollbackToken, ifVersion: liveVersionOf(status) }),
    done: `Rolled back ${cohort}`,
  };
}

/** Asks for whichever of the cohort and the id is not given. */
export function pin({
  cohort,
  id,
  isMember,
}: {
  cohort?: string;
  id?: string;
  isMember?: boolean;
}): Question {
  return {
    title: cohort ? `Pin in or out of ${cohort}` : 'Pin in or out of a cohort',
    verb: 'Pin',
    body: (
      <>
        <p>A pin takes effect at once, and holds whatever the cohort's source says.</p>
        {!cohort && <CohortInput label="Cohort" />}
        {id ? (
          <Facts of={{ Id: <code>{id}</code> }} />
        ) : (
          <label class="field">
            Ids, one on each line
            <textarea {...VERBATIM} name="ids" rows={3} required />
          </label>
        )}
        <div class="halves">
          <label class="field">
            Keep them
            <select name="pin">
              <option value="in">in the cohort</option>
              <option value="out" selected={isMember}>
                out of the cohort
              </option>
            </select>
          </label>
          <label class="field">
            For how long
            <select name="for">
              <option value="">with no end</option>
              {PIN_SPANS.map((span) => (
                <option key={span}>{span}</option>
              ))}
            </select>
          </label>
        </div>
      </>
    ),
    action: (fields) => ({
      kind: 'pin',
      cohort: cohort ?? fields('cohort'),
      ids: id
        ? [id]
        : fields('ids')
            .split(/\r?\n/)
            .map((line) => line.trim())
            .filter(Boolean),
      pin: fields('pin') === 'out' ? 'out' : 'in',
      for: fields('for') || undefined,
    }),
    done: 'Pinned',
  };
}

/** `isStored` says that the id is as Redis has it, and not as a person would type it. */
export function unpin(cohort: string, id: string, isStored: boolean): Question {
  return {
    title: `Unpin from ${cohort}`,
    verb: 'Unpin',
    body: (
      <>
        <p>The cohort's source decides about this id again, at once.</p>
        <Facts of={{ Id: <code>{id}</code> }} />
      </>
    ),
    action: () => ({ kind: 'unpin', cohort, id, isStored }),
    done: 'Unpinned',
  };
}

/** The members, or who has joined and left `since` a version. */
export function download({ cohort, size }: CohortStatus, since?: HistoryEntry): Question {
  return {
    title: `Download the ${since ? 'changes' : 'members'} of ${cohort}`,
    verb: 'Download',
    body: (
      <>
        <p>
          The file lists{' '}
          {since ? (
            <>
              who has joined and left since <When time={since.time} />
            </>
          ) : (
            counted(size, 'id')
          )}
          . It is personal data, so handle it with care.
        </p>
        <label class="field">
          Format
          <select name="format">
            <option value="spreadsheet">CSV for a spreadsheet</option>
            <option value="plain">Plain CSV, for a program</option>
          </select>
        </label>
      </>
    ),
    action: (fields) => ({
      kind: 'download',
      cohort,
      since: since?.version,
      forSpreadsheet: fields('format') === 'spreadsheet',
    }),
    done: 'The download has begun',
  };
}
