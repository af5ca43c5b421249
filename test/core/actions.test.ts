import { describe, expect, test } from 'vitest';
import { ACTIONS } from '../../lib/core/actions.js';
import { mayContinue, takeTurn } from '../../lib/core/admission.js';
import { assertInvariants, doomUnreferenced } from '../../lib/core/invariants.js';
import { grantWriter } from '../../lib/core/leases.js';
import { rollbackToken } from '../../lib/core/targets.js';
import { decideNextStep } from '../../lib/engine/decide.js';
import { promoteMove } from '../../lib/engine/promotion.js';
import { after, begun, died, jobFor, NOW, STATES, synced, syncing } from './states.js';

const ACTION_NAMES = ['sync', 'rollback', 'delete', 'repair', 'release', 'verify', 'dry-run', 'reconcile'];
const COLUMNS = [...ACTION_NAMES.slice(0, -1), 'reconcile, keeping the content', 'reconcile'];

// The step that follows Plan, or the error. For Diff, the version to which the index then moves.
// biome-ignore format: a table
const EXPECTED = {
  'never loaded':          'Ingest   WrongState  to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'first load unfinished': 'to:a     to:none     to:none   to:a         to:a        Snapshot     Ingest       to:a         to:a',
  'one version':           'Ingest   WrongState  to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'two versions':          'Ingest   to:a        to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'paused':                'Ingest   to:a        to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'sync unfinished':       'to:b     to:a        to:b      to:b         to:b        Snapshot     Ingest       to:b         to:b',
  'sync dropped':          'Ingest   Snapshot    Snapshot  Snapshot     WrongState  Snapshot     Ingest       Snapshot     Done',
  'rollback unfinished':   'to:a     to:a        to:a      to:a         to:a        Snapshot     Ingest       to:a         to:a',
  'reversal unfinished':   'to:a     to:a        to:a      to:a         to:a        Snapshot     Ingest       to:a         to:a',
  'rolled back':           'Ingest   to:b        to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'delete unfinished':     'to:none  to:a        to:none   to:none      to:none     Snapshot     Ingest       to:none      to:none',
  'deleted':               'Ingest   WrongState  to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'shard wiped':           'Ingest   Snapshot    Snapshot  Snapshot     WrongState  Snapshot     Ingest       Snapshot     Done',
  'rebuild unfinished':    'to:b     Snapshot    to:b      to:b         to:b        WrongState   WrongState   to:b         to:b',
  'live incomplete':       'Ingest   Snapshot    Snapshot  DataDamaged  WrongState  DataDamaged  DataDamaged  DataDamaged  Done',
  'previous incomplete':   'Ingest   DataDamaged to:none   Snapshot     Release     Snapshot     Ingest       Done         Done',
  'record lost':           'Ingest   WrongState  Snapshot  DataDamaged  WrongState  DataDamaged  DataDamaged  DataDamaged  Done',
};

const CASES = Object.entries(EXPECTED).flatMap(([state, row]) =>
  row.split(/ +/).map((expected, column) => ({ state, action: COLUMNS[column], expected })),
);
const isRefusal = (expected) => expected === 'WrongState' || expected === 'DataDamaged';

function outcomeOf(work) {
  try {
    return work();
  } catch (error) {
    return error.name;
  }
}

function planned(record, job) {
  return outcomeOf(() => {
    const turn = takeTurn(record, job, NOW);
    if (turn.kind !== 'go') return turn.result?.outcome ?? turn.kind;
    const { next, move } = decideNextStep(record, job, NOW);
    doomUnreferenced(record);
    assertInvariants(record);
    return next === 'Diff' ? `to:${move.to ?? 'none'}` : next;
  });
}

/** The state, with a sync that holds the lease and another that waits. */
function busy(state, phase = 'reading') {
  const record = STATES[state]();
  const [holder, waiter] = [jobFor('sync'), jobFor('sync')];
  takeTurn(record, holder, NOW);
  if (record.lease) record.lease.progress.phase = phase;
  takeTurn(record, waiter, NOW);
  return { record, holder, waiter };
}

test('the table covers every action and every state', () => {
  expect(ACTION_NAMES.toSorted()).toEqual(Object.keys(ACTIONS).sort());
  expect(Object.keys(EXPECTED)).toEqual(Object.keys(STATES));
});

describe.each(CASES)('$action, in the state $state', ({ state, action, expected }) => {
  test(`gives ${expected}, and changes only what its rules say`, () => {
    const record = STATES[state]();
    const before = structuredClone(record);
    const content = ({ live, previous, move, damage, paused, rejected }) => [
      live,
      previous,
      move,
      damage,
      paused,
      rejected,
    ];

    expect(planned(record, jobFor(action))).toBe(expected);

    const pauses = ['rollback', 'delete'].includes(action) && !isRefusal(expected);
    expect(record.paused !== undefined).toBe(pauses || before.paused !== undefined);
    const readOnly = ['verify', 'dry-run'].includes(action);
    expect(content(readOnly || isRefusal(expected) ? record : before)).toEqual(content(before));
  });

  test('rules 11 and 15: displaces and interrupts others only if it is valid and of that kind', () => {
    const { record, holder, waiter } = busy(state);

    const turn = outcomeOf(() => takeTurn(record, jobFor(action), NOW).kind);

    const superseding = ['sync', 'rollback', 'delete', 'release'].includes(action);
    const refused = superseding && isRefusal(expected);
    expect({
      turn,
      displaced: !record.waiters.some(({ id }) => id === waiter.id),
      interrupted: !mayContinue(record, holder),
    }).toEqual({
      turn: refused ? expected : 'wait',
      displaced: superseding && !refused,
      interrupted: ['rollback', 'delete'].includes(action) && !refused,
    });
  });

  test('starts no move and no scan while a writer lease is out', () => {
    const record = STATES[state]();
    const moveBefore = record.move?.id;
    grantWriter(record, 'worker', NOW + 1);

    expect(planned(record, jobFor(action))).not.toMatch(/Snapshot|Release/);
    expect([moveBefore, undefined]).toContain(record.move?.id);
  });
});

describe.each(Object.keys(STATES))('in the state %s', (state) => {
  test('rules 10 and 15: a sync with another group type displaces nobody', () => {
    const { record, waiter } = busy(state);
    const typeIsFree = ['never loaded', 'deleted'].includes(state);
    const asDevices = () => jobFor('sync', { groupType: 'Device' });

    expect(planned(record, asDevices())).toMatch(/WrongState|wait/);
    expect(record.waiters.map(({ id }) => id)).toEqual([waiter.id]);
    expect(planned(STATES[state](), asDevices())).toBe(typeIsFree ? 'Ingest' : 'WrongState');
  });

  test('rule 12: an automatic sync respects a pause', () => {
    const record = STATES[state]();
    expect(planned(record, jobFor('sync', { automatic: true })) === 'superseded').toBe(
      record.paused !== undefined,
    );
  });
});

test('a rollback does not wait for a holder that only waits for a place', () => {
  const { record, holder } = busy('two versions', 'queued');
  expect(takeTurn(record, jobFor('rollback'), NOW).kind).toBe('go');
  expect(mayContinue(record, holder)).toBe(false);
});

describe("a rollback's token", () => {
  const [a, b] = [synced('a'), synced('b')];
  const promoted = (record) => promoteMove(record, jobFor('reconcile', { id: record.move.request }), NOW);

  test.each([
    ['nothing happens', [a, b], [], 'to:a'],
    ['the unfinished sync that it showed ends', [a, syncing('b')], [promoted], 'to:a'],
    ['the same rollback begins and dies', [a, b], [begun('rollback'), died], 'to:a'],
    ['the same reversal begins and dies', [a, syncing('b'), died], [begun('rollback'), died], 'to:a'],
    ['a newer version goes live', [a, b], [synced('c')], 'WrongState'],
    ['a newer version starts to be applied', [a, b], [syncing('c'), died], 'WrongState'],
    ['someone else rolls back', [a, b], [begun('rollback'), promoted], 'WrongState'],
    ['someone rolls back and syncs again', [a, b], [begun('rollback'), promoted, synced('c')], 'WrongState'],
  ])('when %s', (_what, shown, since, expected) => {
    const token = rollbackToken(after(...shown));
    expect(planned(after(...shown, ...since), jobFor('rollback', { rollbackToken: token }))).toBe(expected);
  });
});

test.each([
  ['a pointer to no version', (record) => delete record.versions.a],
  ['a doomed version that is still listed', (record) => record.doomed.push('a')],
  ['a staged version with no lease', (record) => Object.assign(record, { staged: 'a' })],
])('a record with %s is not written', (_what, breakIt) => {
  expect(() => assertInvariants(after(synced('a'), breakIt))).toThrow('invariant');
});
