// Schedules that are kept. To add one that the simulator has printed, keep its seed, which decides the timing.
import type { Schedule, Step } from './schedule.js';

function schedule(steps: Step[], rest: Partial<Schedule> = {}): Schedule {
  return { seed: 1, shards: 1, groupType: 'User', steps, ...rest };
}

/** It freezes at its first write to the index, and keeps its places for half a lease. */
function holding(settings: Step['settings'] = {}): Step {
  const faults = [{ kind: 'stall', leases: 0.5, among: 'index', at: 1 }] as const;
  return { do: 'sync', cohort: 'beta', people: 'gh', settings, faults };
}

/** Its write reaches the vault only after an erasure has searched that, and is the last thing that it does. */
function landingLate(step: Step): Schedule {
  const faults = [
    { kind: 'stall', leases: 3, among: 'vault', at: 4 },
    { kind: 'kill', among: 'vault', at: 5, after: true },
  ] as const;
  return schedule(
    [
      { do: 'sync', people: 'ab' },
      { ...step, faults },
      { do: 'erase', people: 'c' },
    ],
    { vault: 'named' },
  );
}

export const REGRESSIONS: Readonly<Record<string, Schedule>> = {
  'a version that waits for a place loses those who are erased meanwhile': schedule([
    { do: 'sync', people: 'ab' },
    holding(),
    { do: 'sync', people: 'bcd', settings: { maxRefreshes: 1 }, overlap: 35 },
    { do: 'erase', people: 'c' },
  ]),
  'a rollback takes over from a sync that waits with its version': schedule([
    { do: 'sync', people: 'a' },
    { do: 'sync', people: 'ab' },
    holding(),
    { do: 'sync', people: 'bcd', settings: { maxRefreshes: 1 }, overlap: 35 },
    { do: 'rollback' },
  ]),
  'a pin passes a sync that waits to read its source, and outlasts it': schedule([
    { do: 'sync', people: 'ab' },
    holding(),
    { do: 'sync', people: 'bcd', settings: { maxSources: 1 }, overlap: 6 },
    { do: 'remove', people: 'b' },
  ]),
  'a rollback that loses the reply to its promotion does not go back twice': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'bc' },
    { do: 'rollback', faults: [{ kind: 'disconnect', among: 'Promote', at: 7, after: true }] },
  ]),
  'a version is numbered above the last one after the clock has stepped back': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'bc', faults: [{ kind: 'clock', leases: -3, at: 20 }] },
  ]),
  'a push from the future does not overrule a later one, also after a sync': schedule([
    { do: 'push', people: 'ab', ahead: 120 },
    { do: 'sync', people: 'abc' },
    { do: 'push', people: 'd', remove: 'a' },
  ]),
  'a push that fails in a full Redis does not harm those around it': schedule([
    { do: 'push', people: 'a' },
    { do: 'push', people: 'b', faults: [{ kind: 'full', leases: 0.5, at: 1 }] },
    { do: 'settle' },
    { do: 'push', people: 'b', remove: 'a' },
  ]),
  'a rollback with no previous version does not cancel a sync': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'bc', overlap: 20 },
    { do: 'rollback' },
  ]),
  'a shard that has lost only index writes is rebuilt from an unchanged source': schedule(
    [
      { do: 'sync', people: 'abcd' },
      { do: 'sync', people: 'efgh' },
      { do: 'pause', faults: [{ kind: 'rewind', shard: 1, loses: 4, at: 1 }] },
    ],
    { shards: 3 },
  ),
  'an erased person stays out when the shard with the list is wiped': schedule(
    [
      { do: 'sync', people: 'abcd' },
      { do: 'erase', people: 'a' },
      { do: 'pause', faults: [{ kind: 'rewind', shard: 2, loses: 'all', at: 1 }] },
    ],
    { shards: 3, vault: 'default' },
  ),
  'an erasure beside a sync whose shard goes back leaves the id nowhere': schedule(
    [
      { do: 'sync', people: 'abegh' },
      { do: 'settle' },
      {
        do: 'sync',
        people: 'abdegh',
        overlap: 10,
        faults: [{ kind: 'rewind', shard: 0, loses: 30, at: 29 }],
      },
      { do: 'erase', people: 'cg' },
    ],
    { vault: 'named' },
  ),
  'a first version that is held and accepted keeps its id scheme': schedule(
    [
      { do: 'sync', people: '', accept: true },
      { do: 'sync', people: 'ab' },
    ],
    { groupType: 'Hashed' },
  ),
  'a slow write to the vault outlasts the tidying of a later one': schedule(
    [
      { do: 'sync', people: 'ab' },
      { do: 'pause', faults: [{ kind: 'stall', leases: 0.5, among: 'vault', at: 1, after: true }] },
      { do: 'add', people: 'c' },
    ],
    { vault: 'named' },
  ),
  'a sweep takes an erased id out of a push that landed late': landingLate({ do: 'push', people: 'c' }),
  'a sweep takes an erased id out of pins that landed late': landingLate({ do: 'add', people: 'c' }),
  'a sweep takes an erased id out of members that landed late': landingLate({ do: 'sync', people: 'abc' }),
  'pushes that were stored for a held version go after it has expired': schedule([
    { do: 'sync', people: 'fgh' },
    { do: 'sync', people: 'acd', settings: { brakeMinimum: 1 } },
    { do: 'push', people: 'h' },
  ]),
  'every decision comes back after a total loss, though the first restore is killed': schedule(
    [
      { do: 'sync', people: 'abcd' },
      { do: 'remove', people: 'a' },
      { do: 'erase', people: 'b' },
      { do: 'pause' },
      { do: 'push', people: 'e' },
      { do: 'gc', faults: [{ kind: 'rewind', shard: 'each', loses: 'all', at: 1 }] },
      { do: 'sync', people: 'abcd', faults: [{ kind: 'kill', at: 12 }] },
    ],
    { vault: 'named' },
  ),
  'a keeper takes over from one that is killed, keeps for a remote process, and restores': schedule(
    [
      { do: 'keeper' },
      { do: 'sync', people: 'abc' },
      { do: 'keeper', force: true },
      { do: 'remove', people: 'a', remote: true },
      { do: 'resume', faults: [{ kind: 'rewind', shard: 'each', loses: 'all', at: 1 }] },
    ],
    { vault: 'named' },
  ),
  'a vault that was away, and then stale, is brought up to date': schedule(
    [
      { do: 'push', people: 'abc' },
      { do: 'pause', faults: [{ kind: 'away', leases: 1.5, at: 1 }] },
      { do: 'erase', people: 'a' },
      { do: 'stale', back: 2 },
      { do: 'settle' },
      { do: 'gc', faults: [{ kind: 'rewind', shard: 'each', loses: 'all', at: 1 }] },
    ],
    { vault: 'default' },
  ),
  'a move that a full server has stopped is finished by GC': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'cdef', faults: [{ kind: 'full', leases: 3, among: 'index', at: 2 }] },
  ]),
  'an export with an unerased person is not taken for unchanged': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'erase', people: 'a' },
    { do: 'unerase', people: 'a' },
    { do: 'sync', people: 'b' },
    { do: 'sync', people: 'ab' },
  ]),
  'a rollback to a named version rejects every export that it undid': schedule([
    { do: 'sync', people: 'a' },
    { do: 'sync', people: 'ab' },
    { do: 'push', people: 'c' },
    { do: 'rollback', back: 2 },
    { do: 'sync', people: 'ab' },
  ]),
  'a push follows the retention that a sync asked for': schedule(
    [
      { do: 'sync', people: 'a' },
      { do: 'push', people: 'b' },
    ],
    { keepsLong: true },
  ),
  'waiting pushes do not outlast a change of group type': schedule([
    { do: 'sync', people: 'a' },
    { do: 'delete' },
    { do: 'push', people: 'b' },
    { do: 'retype', people: 'c' },
  ]),
  'pins of a deleted cohort do not outlast a change of group type': schedule(
    [
      { do: 'sync', people: 'abef' },
      { do: 'delete', overlap: 45 },
      { do: 'add', people: 'bh' },
      { do: 'retype', people: 'abef' },
    ],
    { seed: 729, shards: 3 },
  ),
  'a sync after the clock has stepped back is not superseded by an older one': schedule([
    { do: 'sync', people: 'a', faults: [{ kind: 'clock', leases: -3, at: 20 }] },
    { do: 'sync', people: 'b' },
  ]),
  'a rollback that undoes a delete makes its version permanent again': {
    seed: 101,
    shards: 3,
    groupType: 'User',
    steps: [
      { do: 'sync', people: 'abcde' },
      { do: 'delete', overlap: 36 },
      { do: 'push', cohort: 'beta', people: 'g', faults: [{ kind: 'rewind', shard: 1, loses: 20, at: 1 }] },
      { do: 'rollback' },
    ],
  },
  'a page that a shard brings back is purged again': {
    seed: 850,
    shards: 3,
    groupType: 'User',
    vault: 'named',
    steps: [
      { do: 'push', people: 'ch', remove: 'efg', ahead: 120 },
      { do: 'erase', people: 'ch' },
      { do: 'push', people: 'h', faults: [{ kind: 'rewind', shard: 1, loses: 10, at: 1, among: 'vault' }] },
    ],
  },
  'two processes start a vault at once': {
    seed: 935,
    shards: 1,
    groupType: 'Hashed',
    vault: 'default',
    keepsLong: false,
    steps: [
      { do: 'sync', people: 'beg', overlap: 96 },
      { do: 'erase', people: 'd' },
    ],
  },
  'a vault is started between two looks of another process': {
    seed: 1799,
    shards: 1,
    groupType: 'Hashed',
    vault: 'default',
    steps: [
      { do: 'sync', people: 'bdh', overlap: 71 },
      { do: 'erase', people: 'df' },
    ],
  },
  'an earlier vault is put back in the place of its successor': {
    seed: 1857,
    shards: 1,
    groupType: 'User',
    vault: 'named',
    steps: [{ do: 'sync', people: 'bcfg' }, { do: 'stale' }, { do: 'stale' }, { do: 'pause' }],
  },
  'formulas follow after a kill and an erasure, and wait for an input that is lost': schedule(
    [
      { do: 'sync', people: 'abc' },
      { do: 'sync', cohort: 'beta', people: 'a' },
      { do: 'compute' },
      { do: 'add', cohort: 'beta', people: 'b', faults: [{ kind: 'kill', among: 'index', at: 2 }] },
      { do: 'erase', people: 'c' },
      { do: 'sync', people: 'abcd', faults: [{ kind: 'rewind', shard: 'each', loses: 'all', at: 1 }] },
      { do: 'sync', people: 'abcd' },
    ],
    { vault: 'default', computes: true },
  ),
  'an input changes again between the two formulas that follow it': schedule(
    [
      { do: 'sync', people: 'abcd' },
      { do: 'sync', cohort: 'beta', people: 'ab' },
      { do: 'compute' },
      {
        do: 'sync',
        cohort: 'beta',
        people: 'abc',
        faults: [{ kind: 'stall', leases: 0.2, among: 'index', at: 2 }],
      },
      {
        do: 'sync',
        cohort: 'beta',
        people: 'bc',
        faults: [{ kind: 'kill', among: 'Promote', at: 4, after: true }],
      },
    ],
    { computes: true },
  ),
  'a pin expires while Redis is lost': {
    seed: 1,
    shards: 3,
    groupType: 'Hashed',
    vault: 'named',
    steps: [
      { do: 'sync', people: 'ab' },
      { do: 'remove', people: 'a', for: 2_592_000 },
      { do: 'add', people: 'cd', for: 1 },
      { do: 'erase', people: 'd', faults: [{ kind: 'rewind', shard: 'each', loses: 'all', at: 1 }] },
    ],
  },
  'one shard loses a promotion of which the vault had nothing to keep': {
    seed: 177,
    shards: 3,
    groupType: 'User',
    vault: 'named',
    steps: [
      { do: 'sync', people: 'abdf' },
      { do: 'remove', people: 'ae' },
      { do: 'gc', faults: [{ kind: 'rewind', shard: 2, loses: 6, at: 2, after: true }] },
    ],
  },
};
