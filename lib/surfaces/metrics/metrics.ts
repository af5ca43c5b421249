import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { type StoreLocation, withStore } from '../../store/store.js';
import type { ServedMetrics } from '../reader/metrics-route.js';
import { NAMESPACE } from './families.js';
import { readSnapshot } from './snapshot.js';

/** With the time that a store takes to wind down, this is inside the 10 s that Prometheus allows by default. */
const PATIENCE_MS = 7000;
/** A reading of thousands of cohorts takes seconds of CPU. This is under the usual 15 s between one scraper's turns. */
const READING_KEPT_MS = 10_000;
/** From a look-up on the same network to the download of a large cohort. */
const LATENCY_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60];

export interface MetricsOptions {
  readonly location: StoreLocation;
  /** Is told why Redis could not be read. */
  readonly onError: (error: Error) => void;
}

/** What `/metrics` gives: the state of every cohort and of Redis, and what this process has counted. */
export class Metrics implements ServedMetrics {
  readonly contentType: string = Registry.PROMETHEUS_CONTENT_TYPE;
  readonly #options: MetricsOptions;
  readonly #own = new Registry();
  readonly #up = new Gauge({
    name: `${NAMESPACE}up`,
    help: '1 if Redis could be read. At 0, the metrics of cohorts, of the queue and of Redis are missing.',
    registers: [this.#own],
  });
  readonly #latency = new Histogram({
    name: `${NAMESPACE}http_request_duration_seconds`,
    help: 'From the start of a request to the end of its answer.',
    labelNames: ['route', 'code'],
    buckets: LATENCY_BUCKETS,
    registers: [this.#own],
  });
  #reading: { readonly text: Promise<string>; until: number } | undefined;

  constructor(options: MetricsOptions) {
    this.#options = options;
  }

  /** Scrapes share one reading of Redis for a while, so that any number of them costs the same as one. */
  async text(): Promise<string> {
    if (!this.#reading || performance.now() >= this.#reading.until)
      this.#reading = { text: this.#read(), until: Number.POSITIVE_INFINITY };
    const reading = this.#reading;
    const text = await reading.text;
    reading.until = Math.min(reading.until, performance.now() + (text ? READING_KEPT_MS : 0));
    this.#up.set(text ? 1 : 0);
    return `${await this.#own.metrics()}\n${text}`;
  }

  observeRequest(route: string, code: number, seconds: number): void {
    this.#latency.observe({ route, code }, seconds);
  }

  /** For a process that runs GC. It gives the function to call after each pass. */
  countGcPasses(): (outcome: 'succeeded' | 'failed') => void {
    const passes = new Counter({
      name: `${NAMESPACE}gc_passes_total`,
      help: 'Passes of GC that this process has run.',
      labelNames: ['outcome'],
      registers: [this.#own],
    });
    // These zeros tell an alert "nothing has succeeded" from "GC runs elsewhere".
    for (const outcome of ['succeeded', 'failed']) passes.inc({ outcome }, 0);
    return (outcome) => passes.inc({ outcome });
  }

  /** Empty if Redis cannot be read. */
  async #read(): Promise<string> {
    const { location, onError } = this.#options;
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const snapshot = await withStore(location, (store) => readSnapshot(store, signal), signal).catch(
      (error: unknown) => onError(signal.aborted ? tooSlow() : toError(error)),
    );
    return snapshot ? snapshot.metrics() : '';
  }
}

function tooSlow(): CohortSyncError {
  return new CohortSyncError(
    'RedisUnavailable',
    `Redis did not give the metrics within ${PATIENCE_MS / 1000} s.`,
  );
}
