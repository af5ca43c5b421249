import type { Schedule } from '../../config/schedule.js';

/** Periodic work, of which each tick is run by one of the copies that share a prefix. */
export interface Duty {
  /** The same in every copy. The log shows it, as in "The <name> failed". */
  readonly name: string;
  readonly schedule: Schedule;
  /**
   * Stands for what the duty does. With one, the duty also runs at once when it is new, when its definition
   * has changed, and when a copy starts after it has failed.
   */
  readonly definition?: string | undefined;
  /** For a duty with no tick on record: whether it has in fact run, and Redis has lost that. */
  readonly hasRun?: ((signal: AbortSignal) => Promise<boolean>) | undefined;
  /** It waits for one of a copy's few places, so that hundreds do not start together. */
  readonly queued?: boolean | undefined;
  /** A failure ends the tick, unless Redis was away: the tick is then still owed. It may run twice. */
  readonly run: (signal: AbortSignal) => Promise<void>;
}

export interface RunnerLog {
  readonly info: (message: string, fields?: Readonly<Record<string, unknown>>) => void;
  readonly warn: (message: string, fields?: Readonly<Record<string, unknown>>) => void;
}
