import { randomUUID } from 'node:crypto';
import type { ConfigurationOf } from '../../contract/configuration.js';
import type { QuotedLine } from '../../contract/notes.js';
import { STEP_TIMEOUT_SECONDS } from '../../contract/steps.js';
import type { ProgressReport } from '../../engine/context.js';
import type { LogFields } from '../../feature/work.js';
import type { StoreLocation } from '../../store/store.js';
import type { Invocation } from '../lambda/handler.js';
import type { HandlerHost } from '../lambda/host.js';

export interface LogEntry extends LogFields {
  readonly level: 'info' | 'warn' | 'error';
  readonly message: string;
}

export interface LocalOptions {
  readonly location: StoreLocation;
  readonly configOf?: ConfigurationOf | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onLog?: ((entry: LogEntry) => void) | undefined;
  readonly onProgress?: ((progress: ProgressReport) => void) | undefined;
  readonly onQuote?: ((quoted: QuotedLine) => void) | undefined;
  /** The time that each invocation gets. The default is Lambda's. */
  readonly invocationMs?: number;
}

/** Runs handlers in this process. Metrics become log entries. */
export function localHost({
  location,
  configOf = () => undefined,
  signal,
  onLog,
  onProgress,
  onQuote,
}: LocalOptions): HandlerHost {
  return {
    signal,
    location: async () => location,
    configOf,
    log: (fields) => ({
      info: (message, extra) => onLog?.({ level: 'info', message, ...fields, ...extra }),
      warn: (message, extra) => onLog?.({ level: 'warn', message, ...fields, ...extra }),
      error: (message, extra) => onLog?.({ level: 'error', message, ...fields, ...extra }),
    }),
    count: (metric, value, cohort) => onLog?.({ level: 'info', message: 'Metric', metric, value, cohort }),
    report: onProgress,
    quote: onQuote,
    showsIds: true,
  };
}

export function newInvocation({ invocationMs = STEP_TIMEOUT_SECONDS * 1000 }: LocalOptions): Invocation {
  const endsAt = performance.now() + invocationMs;
  return { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => endsAt - performance.now() };
}
