import prettyBytes from 'pretty-bytes';
import { quoted } from '../../contract/errors.js';
import { counted, formatCount } from '../../contract/figures.js';
import { describeHold, type Result } from '../../contract/result.js';
import { describeNotes } from './describe-notes.js';

/** A result for people to read, a line at a time. */
export function describeResult(result: Result, seconds?: number): string[] {
  const { earlier, rows, samples, memory, reason, outcome } = result;
  const sample = (label: string, ids: readonly string[] = []): string | false =>
    ids.length > 0 && `  ${label}, for example: ${ids.map(quoted).join(', ')}`;
  const drift = result.action === 'verify';

  return [
    earlier && `Finished an earlier ${earlier.action} first: ${changes(earlier)}.`,
    outcome === 'held'
      ? describeHold(result)
      : `${result.cohort}: ${headline(result)}${seconds === undefined ? '' : ` (${seconds.toFixed(1)} s)`}`,
    rows &&
      `  Rows: ${formatCount(rows.read)} read, ${formatCount(rows.empty)} empty, ${formatCount(rows.repeated)} repeated.`,
    result.erased && `  Left out: ${formatCount(result.erased)}, as their ids are erased.`,
    ...(result.notes ? describeNotes(result.notes) : []),
    sample(drift ? 'Missing' : 'Added', samples?.added),
    sample(drift ? 'Extra' : 'Removed', samples?.removed),
    memory &&
      `  Memory: about ${prettyBytes(Math.abs(memory.added))} ${memory.added < 0 ? 'less' : 'more'} in Redis, and ${prettyBytes(memory.peak)} more while it runs.`,
    reason && outcome === 'planned' && `  A real run would be held. ${reason}`,
    reason && ['superseded', 'unchanged', 'drifted'].includes(outcome) && `  ${reason}`,
    outcome === 'drifted' && '  Run verify --repair to put it right.',
    result.rebuilt && '  The changes were worked out from a scan of the index.',
    result.paused &&
      outcome !== 'superseded' &&
      '  Automatic refreshes are paused. Run resume to let them go on.',
    ...(result.followed ?? []).map((each) => `  ${each.cohort} followed: ${changes(each)}.`),
  ].filter((line) => typeof line === 'string');
}

/** The same on one line that names the cohort, and without any member's id. */
export function describeForLog(result: Result, seconds?: number): string {
  const bare = { ...result, earlier: undefined, rows: undefined, notes: undefined, samples: undefined };
  const lines = describeResult(bare, seconds).map((line) => line.trim());
  return lines.length > 1 && result.outcome !== 'held'
    ? `${lines[0]}. ${lines.slice(1).join(' ')}`
    : lines.join(' ');
}

function headline(result: Result): string {
  const { action, outcome, size, added, removed } = result;
  if (outcome === 'superseded') return action === 'apply' ? 'stored, but not applied yet' : 'superseded';
  if (outcome === 'planned')
    return `planned, ${counted(size, 'member')}, would add ${formatCount(added)} and remove ${formatCount(removed)}`;
  if (outcome === 'drifted')
    return `drifted, ${formatCount(added)} missing from the index and ${formatCount(removed)} extra`;
  if (outcome === 'released') return `handed back to the proxy, ${counted(size, 'member')}`;
  if (action === 'release') return 'unchanged, as it is not adopted';
  if (action === 'verify') return `the index is exact, ${counted(size, 'member')}`;
  if (action === 'delete') return `deleted, ${formatCount(removed)} removed`;
  if (outcome === 'unchanged') return `unchanged, ${changes(result)}`;
  const verb = action === 'rollback' ? 'rolled back' : action === 'repair' ? 'repaired' : 'promoted';
  return `${verb}, ${changes(result)}`;
}

function changes({ size, added, removed }: Pick<Result, 'size' | 'added' | 'removed'>): string {
  return `${counted(size, 'member')}, ${formatCount(added)} added, ${formatCount(removed)} removed`;
}
