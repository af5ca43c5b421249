import type { ConfigurationOf } from '../../contract/configuration.js';
import type { MetricName } from '../../contract/metrics.js';
import type { QuotedLine } from '../../contract/notes.js';
import type { ProgressReport } from '../../engine/context.js';
import type { Log, LogFields } from '../../feature/work.js';
import type { Store, StoreLocation } from '../../store/store.js';
import type { VaultContext } from '../../vault/gate.js';

export interface HostLog extends Log {
  error(message: string, fields?: LogFields): void;
}

/** What differs between running a handler on Lambda and running it on this machine. */
export interface HandlerHost {
  location(): Promise<StoreLocation>;
  readonly configOf: ConfigurationOf;
  /** A log that adds these fields to every entry. */
  log(fields: LogFields): HostLog;
  count(metric: MetricName, value: number, cohort: string | undefined): void;
  report?(progress: ProgressReport): void;
  readonly quote?: ((quoted: QuotedLine) => void) | undefined;
  /** Results may have sample ids. Not on AWS, where an execution's history keeps them out of `erase`'s reach. */
  readonly showsIds?: boolean;
  /** Each state transition costs money, so rounds of pushes take few. */
  readonly paysForTransitions?: boolean;
  /** Stops every invocation. */
  readonly signal?: AbortSignal;
}

/** For work outside a step's invocation. */
export function vaultContextOf(host: HandlerHost, step: string, store: Store): VaultContext {
  const signal = host.signal ?? new AbortController().signal;
  return {
    store,
    signal,
    log: host.log({ step }),
    count: (metric, value) => host.count(metric, value, undefined),
  };
}
