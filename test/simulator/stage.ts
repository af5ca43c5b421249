// Where a trial runs: in virtual time on one server, or in real time on a cluster.
import type { Process } from './process.js';
import type { Command, WireCommand } from './product.js';
import type { Fault } from './schedule.js';
import type { Words } from './wire.js';

export interface Stage {
  readonly url: string;
  readonly shards: number;
  readonly leaseSeconds: number;
  /** Whether days can pass, and faults can be of every kind. */
  readonly isVirtual: boolean;
  /** The process whose code is running. */
  readonly current: Process | undefined;
  /** Empties Redis, and runs a trial to its end. */
  host(watcher: Watcher, trial: () => Promise<void>): Promise<void>;
  runAs<T>(process: Process, work: () => Promise<T>): Promise<T>;
  sleep(ms: number): Promise<void>;
  /** These two go behind the product's back, and no fault strikes them. */
  send(command: Command): Promise<unknown>;
  sendToEachShard(command: WireCommand): Promise<unknown[]>;
}

/** Sees every state that a reader could. What it throws ends the trial. */
export interface Watcher {
  /** The reads that show what these commands have changed, or without any, all that there is to see. */
  probes(commands?: readonly Words[]): Command[];
  /** Is given their replies before any other write runs. */
  see(probes: readonly Command[], replies: readonly unknown[]): void;
  /** Is told of a fault just before it takes effect. */
  struck(fault: Fault): void;
}
