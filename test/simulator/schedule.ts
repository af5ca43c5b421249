// What one trial does. A schedule is plain data, so a failing one can be shrunk, printed and kept.
import type { GroupType } from './people.js';

export const COHORTS = ['alpha', 'beta'] as const;
export type CohortName = (typeof COHORTS)[number];

export interface Schedule {
  /** Decides the network's delays and the product's own random numbers. */
  readonly seed: number;
  readonly shards: number;
  /** The group type that each cohort starts with. */
  readonly groupType: GroupType;
  /** A named vault keeps all members, and the default one those of pushed cohorts. With none, Redis is trusted. */
  readonly vault?: 'named' | 'default';
  /** Syncs ask to keep history for a month. No other command repeats that. */
  readonly keepsLong?: boolean;
  /** It opens by loading both cohorts, and then computes two from them. */
  readonly computes?: boolean;
  readonly steps: readonly Step[];
}

/** A step starts when the one before it has ended or stalled, or as that one's `overlap` says. */
export interface Step {
  readonly do: Action;
  /** @default 'alpha' */
  readonly cohort?: CohortName;
  /** By their letters: an export, or those to pin, erase or push in. */
  readonly people?: string;
  /** Those to push out. */
  readonly remove?: string;
  /** A push is dated so many seconds ahead of the clock. No later push of the schedule may be overruled by that. */
  readonly ahead?: number;
  /** Pins end after so many seconds. One of less than a day is over by the next audit, and any other never. */
  readonly for?: number;
  readonly automatic?: boolean;
  readonly force?: boolean;
  /** A sync that is held is run again, accepting that version. */
  readonly accept?: boolean;
  /** A rollback goes to the version that was live so many promotions ago, and a stale vault so many steps. */
  readonly back?: number;
  /** It runs on a machine that cannot open a named vault, so it waits for a keeper. */
  readonly remote?: boolean;
  readonly deep?: boolean;
  readonly settings?: Readonly<Record<string, number>>;
  /** The next step starts once this one has sent so many writes. */
  readonly overlap?: number;
  readonly faults?: readonly Fault[];
}

export type Action =
  | 'sync'
  | 'dry-run'
  | 'rollback'
  | 'delete'
  | 'pause'
  | 'resume'
  | 'add'
  | 'remove'
  | 'unpin'
  | 'push'
  | 'erase'
  | 'unerase'
  | 'verify'
  | 'repair'
  | 'gc'
  /** Syncs each computed cohort from its formula. */
  | 'compute'
  /** Redrives the latest sync, rollback or delete that was killed or is stalled. */
  | 'redrive'
  /** Starts a keeper, which runs until the next settling. With `force`, those that are running are killed first. */
  | 'keeper'
  /** Settles, and puts the vault back to an earlier copy. */
  | 'stale'
  /** Waits for all that runs, lets GC finish what has died, and audits every cohort. */
  | 'settle'
  /** Settles, and syncs under the other group type. */
  | 'retype'
  /** Settles, edits the index behind the product's back, and has a verify find it and a repair undo it. */
  | 'tamper';

export type Fault = Mishap & {
  /** It strikes at this write of the step, counted from 1. A pipeline is one write, and so is a WAIT. */
  readonly at: number;
  /** Only the writes to the index are counted, those of one state of the state machine, or those to the vault. */
  readonly among?: 'index' | 'vault' | 'Plan' | 'Commit' | 'Promote';
  /** The server runs the write first. */
  readonly after?: boolean;
};

export type Mishap =
  | { readonly kind: 'kill' | 'disconnect' }
  /** The process is frozen, the servers are out of memory, or the vault is away, for this long. */
  | { readonly kind: 'stall' | 'full' | 'away'; readonly leases: number }
  /** Every wall clock jumps by this much. Below 0 is back. */
  | { readonly kind: 'clock'; readonly leases: number }
  /** The shard that the write goes to loses all that no WAIT has covered. */
  | { readonly kind: 'failover' }
  /** A shard, or each, goes back by so many pipelines that changed something, or with `all` is wiped. */
  | { readonly kind: 'rewind'; readonly shard: number | 'each'; readonly loses: number | 'all' };
