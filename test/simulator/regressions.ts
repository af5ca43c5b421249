// Schedules that are kept. To add one that the simulator has printed, keep its seed, which decides the timing.
import type { Schedule, Step } from './schedule.js';

function schedule(steps: Step[], rest: Partial<Schedule> = {}): Schedule {
  return { seed: 1, shards: 1, groupType: 'User', steps, ...rest };
}

export const REGRESSIONS: Readonly<Record<string, Schedule>> = {
  'a rollback that loses the reply to its promotion does not go back twice': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'bc' },
    { do: 'rollback', faults: [{ kind: 'disconnect', among: 'Promote', at: 7, after: true }] },
  ]),
  'a version is numbered above the last one after the clock has stepped back': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'bc', faults: [{ kind: 'clock', leases: -3, at: 20 }] },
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
    { shards: 3 },
  ),
  'a move that a full server has stopped is finished by GC': schedule([
    { do: 'sync', people: 'ab' },
    { do: 'sync', people: 'cdef', faults: [{ kind: 'full', leases: 3, among: 'index', at: 2 }] },
  ]),
};

/** These still fail. Once the product is mended, move each to the list above. */
export const OPEN_FAULTS: Readonly<Record<string, Schedule>> = {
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
};
