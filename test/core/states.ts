// Every kind of state that a record can be in, each reached through the protocol's own functions.
import { resolveSettings } from '../../lib/contract/settings.js';
import { takeTurn } from '../../lib/core/admission.js';
import { noteDamage, noteDamagedVersion, recordOfLostCohort } from '../../lib/core/damage.js';
import { doomUnreferenced } from '../../lib/core/invariants.js';
import { releaseLease } from '../../lib/core/leases.js';
import { commitMove, dropMove } from '../../lib/core/moves.js';
import { newRecord } from '../../lib/core/record.js';
import { beginVersion, saveVersion } from '../../lib/core/staging.js';
import { decideNextStep } from '../../lib/engine/decide.js';
import { promoteMove } from '../../lib/engine/promotion.js';
import { pause } from '../../lib/pausing/rules.js';

export const NOW = 1_000_000;
let requests = 0;

/** Each starts later than the one before. */
export function jobFor(action, extra = {}) {
  const number = ++requests;
  const identity = { id: `request-${number}`, startedAt: number, redrives: 0 };
  return {
    cohort: 'c',
    action: action.split(',')[0],
    keepContent: action.endsWith('keeping the content') || undefined,
    content: ['sync', 'dry-run'].includes(action)
      ? { kind: 'export', source: { location: 'ids.txt' }, replaces: {} }
      : undefined,
    automatic: false,
    force: false,
    settings: resolveSettings(),
    ...identity,
    ...extra,
  };
}

/** Starts a sync's move to a version whose id and digest are `name`. */
function startSync(record, name, rebuild = false) {
  const job = jobFor('sync');
  takeTurn(record, job, NOW);
  beginVersion(record, 'staged', name);
  saveVersion(record, name, { digest: name });
  if (rebuild) beginVersion(record, 'scratch', 'snapshot');
  commitMove(record, job, NOW, { from: rebuild ? 'snapshot' : record.live, to: name, rebuild });
  return job;
}

export const synced = (name) => (record) => promoteMove(record, startSync(record, name), NOW);
export const syncing = (name) => (record) => startSync(record, name);
const rebuilding = (name) => (record) => startSync(record, name, true);
export const begun = (action) => (record) => {
  const job = jobFor(action);
  takeTurn(record, job, NOW);
  decideNextStep(record, job, NOW);
  return job;
};
const finished = (action) => (record) => promoteMove(record, begun(action)(record), NOW);
export const died = (record) => releaseLease(record, NOW);
const wiped = (record) => noteDamage(record, 'shard-wiped');
const incomplete = (name) => (record) => noteDamagedVersion(record, name);

export function after(...events) {
  const record = newRecord('c', 'User');
  for (const event of events) {
    event(record);
    doomUnreferenced(record);
  }
  return record;
}

const [a, b] = [synced('a'), synced('b')];
export const STATES = {
  'never loaded': () => after(),
  'first load unfinished': () => after(syncing('a'), died),
  'one version': () => after(a),
  'two versions': () => after(a, b),
  paused: () => after(a, b, (record) => pause(record, NOW)),
  'sync unfinished': () => after(a, syncing('b'), died),
  'sync dropped': () => after(a, syncing('b'), died, dropMove),
  'rollback unfinished': () => after(a, b, begun('rollback'), died),
  'reversal unfinished': () => after(a, syncing('b'), died, begun('rollback'), died),
  'rolled back': () => after(a, b, finished('rollback')),
  'delete unfinished': () => after(a, begun('delete'), died),
  deleted: () => after(a, finished('delete')),
  'shard wiped': () => after(a, b, wiped),
  'rebuild unfinished': () => after(a, wiped, rebuilding('b'), died),
  'live incomplete': () => after(a, b, incomplete('b')),
  'previous incomplete': () => after(a, b, incomplete('a')),
  'record lost': () => ({ ...recordOfLostCohort(jobFor('sync'), NOW, { groupType: 'User' }), writers: {} }),
};
