import prettyBytes from 'pretty-bytes';
import { quoted } from '../../contract/errors.js';
import { counted, formatCount, sum } from '../../contract/figures.js';
import { describeFormula } from '../../contract/formula.js';
import { describeScheme } from '../../contract/id-scheme.js';
import { describeLocation } from '../../contract/source.js';
import type { CohortStatus, InboxStatus } from '../../contract/status.js';
import { memoryOf } from '../../contract/status.js';
import type { VaultStatus } from '../../contract/vault.js';
import { inWords, withAge } from './describe-time.js';

/** A cohort's status for people to read, a line at a time. */
export function describeStatus(status: CohortStatus, now = Date.now()): string[] {
  const { running, unfinished, previous, paused, held, lastError, source, lastChange, staleAfter, drift } =
    status;
  const details: Record<string, string | undefined> = {
    Description: status.description,
    Owner: status.owner,
    Members:
      status.digest &&
      `${formatCount(status.size)} of group type ${status.groupType}, digest ${status.digest}`,
    Ids: status.idScheme && describeScheme(status.idScheme),
    Source: status.formula ? describeFormula(status.formula) : source && describeLocation(source.location),
    Inputs: status.behind ? 'not all followed yet' : undefined,
    'Used by': status.dependants?.map(quoted).join(', '),
    Written: withAge(source?.written, now),
    'Last changed': withAge(status.lastChanged, now),
    Changes:
      lastChange && `${formatCount(lastChange.added)} added, ${formatCount(lastChange.removed)} removed`,
    'Last checked': withAge(status.lastChecked, now),
    Rules: status.definition && describeDefinition(status.definition),
    Config: status.configRejected,
    'Stale after': staleAfter ? `${inWords(staleAfter)} without a successful sync` : undefined,
    Memory: status.digest && describeMemory([status]),
    Pins: status.pins && describePins(status.pins),
    Inbox: status.inbox && describeInbox(status.inbox, now),
    Previous: previous && `${formatCount(previous.size)} members, kept until ${previous.keptUntil}`,
    Running: running && `${running.action}, ${running.phase}${percentOf(status)}, started ${running.since}`,
    'Waits for': status.waitingFor,
    Waiting: status.waiting?.toString(),
    Unfinished: running
      ? undefined
      : unfinished && `${unfinished.action}, at least ${unfinished.percent}% applied`,
    Paused: paused && `since ${paused.since}, because ${paused.reason}`,
    Held:
      held &&
      `${formatCount(held.size)} members, adding ${formatCount(held.added)} and removing ${formatCount(held.removed)}. ${held.reason}`,
    'Held version':
      status.heldVersion && `${status.heldVersion.digest}, kept until ${status.heldVersion.keptUntil}`,
    Drift: drift ? `the last verify found ${formatCount(drift)} wrong in the index` : undefined,
    'Last error':
      lastError && `${lastError.name}${lastError.at ? ` at ${lastError.at}` : ''}: ${lastError.message}`,
    'What to do': status.advice,
  };
  const lines = Object.entries(details).flatMap(([label, text]) =>
    text ? [`  ${`${label}:`.padEnd(14)}${text}`] : [],
  );
  return [`${status.cohort}: ${describeState({ ...status, running: undefined })}`, ...lines];
}

/** The state, with what else one must know at a glance. A cohort that is stale or has drifted is not called live. */
export function describeState(status: CohortStatus): string {
  const { state, deleted, stale, drift, erasure } = status;
  if (deleted) return 'deleted';
  const troubles = [
    ...(stale ? ['stale'] : []),
    ...(drift ? ['drifted'] : []),
    ...(erasure === 'unfinished' ? ['erasing'] : []),
  ];
  if (state === 'live' && troubles.length > 0) return troubles.join(' and ');
  return [state === 'loading' ? state + percentOf(status) : state, ...troubles].join(' and ');
}

export function describeMemory(statuses: readonly CohortStatus[]): string {
  const index = sum(statuses.map(({ indexBytes = 0 }) => indexBytes));
  return `about ${prettyBytes(sum(statuses.map(memoryOf)))} in Redis, ${prettyBytes(index)} of it the index`;
}

function percentOf({ running }: CohortStatus): string {
  return running?.percent === undefined ? '' : ` ${running.percent}%`;
}

function describePins({ count, waiting }: NonNullable<CohortStatus['pins']>): string {
  return `${formatCount(count)}${waiting ? ', not all applied yet' : ''}`;
}

function describeInbox({ waiting, ids, oldest, incomplete, skipped }: InboxStatus, now: number): string {
  const waits = `${formatCount(waiting)} waiting, with ${counted(ids, 'id')}, since ${withAge(oldest, now)}`;
  const unfinished = incomplete.map(
    ({ pages, total, since, expired }) =>
      `an export ${expired ? 'expired' : 'is incomplete'}, with ${pages} of ${total ?? 'its'} pages, begun ${withAge(since, now)}`,
  );
  const unusable = skipped
    ? [
        `skipped ${counted(skipped.members, 'member')} with no usable id in the push of ${withAge(skipped.at, now)}`,
      ]
    : [];
  return [waiting > 0 ? waits : 'nothing waiting', ...unfinished, ...unusable].join('; ');
}

function describeDefinition({
  configured,
  settings,
}: NonNullable<CohortStatus['definition']>): string | undefined {
  const rules = Object.entries(settings).map(([name, value]) => `${name} ${value}`);
  if (configured) return `from a config${rules.length > 0 ? `: ${rules.join(', ')}` : ''}`;
  return rules.join(', ') || undefined;
}

export function describeVaultStatus(vault: VaultStatus | undefined, now = Date.now()): string[] {
  if (!vault) return [];
  const { location, host, keepsAllMembers, behindSeconds, lastRestore, problem } = vault;
  const holds = keepsAllMembers ? 'everything' : 'decisions and pushed cohorts';
  const lag = behindSeconds > 0 ? `${inWords(behindSeconds)} behind` : 'up to date';
  const restored =
    lastRestore &&
    `${counted(lastRestore.cohorts, 'cohort')} and ${counted(lastRestore.erasedIds, 'erased id')}, ${withAge(lastRestore.time, now)}`;
  return [
    '',
    `Vault: ${location}${host ? ` on ${host}` : ''}, for ${holds}${problem ? '' : `, ${lag}`}.`,
    ...(restored ? [`  Restored:     ${restored}`] : []),
    ...(problem ? [`  Problem:      ${problem}`] : []),
  ];
}
