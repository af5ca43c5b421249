import { Process } from './process.js';
import {
  type ClientOptions,
  CohortClient,
  CohortSyncError,
  Keeper,
  resolveSettings,
  storeLocationOf,
  watchExpiries,
} from './product.js';
import type { Step } from './schedule.js';
import type { Stage } from './stage.js';

export const SILENT = { info: () => {}, warn: () => {}, error: () => {} };

/** The keepers that are running, each as `run` has one. */
export class Keepers {
  readonly #stage: Stage;
  readonly #options: ClientOptions;
  #running: { process: Process; stop: AbortController; ended: Promise<unknown> }[] = [];

  constructor(stage: Stage, options: ClientOptions) {
    this.#stage = stage;
    this.#options = { ...options, isKeeper: true };
  }

  get areRunning(): boolean {
    return this.#running.length > 0;
  }

  /** Resolves once it has started, or has failed to. */
  async start(step: Step): Promise<void> {
    const [process, stop, forced] = [new Process(step), new AbortController(), new AbortController().signal];
    const options = {
      location: storeLocationOf(this.#options),
      client: new CohortClient(this.#options),
      log: SILENT,
      settings: () => resolveSettings(this.#options.settings!),
      onResult: () => {},
    };
    const keeper = new Keeper(options);
    const stopping = { asked: stop.signal, forced };
    const started = this.#stage.runAs(process, () => keeper.start(forced));
    const ran = started.then(
      () =>
        this.#stage.runAs(process, () =>
          Promise.all([keeper.run(stopping, stop.signal), watchExpiries(options, stopping)]),
        ),
      (error: unknown) => (error instanceof CohortSyncError ? undefined : Promise.reject(error)),
    );
    const ended = Promise.race([ran, process.killed]);
    this.#running.push({ process, stop, ended });
    await Promise.race([started.catch(() => {}), ended, process.gaveWay]);
  }

  kill(): void {
    for (const { process } of this.#running) process.kill();
  }

  async stop(): Promise<void> {
    for (const { process, stop, ended } of this.#running) {
      await Promise.race([this.#stage.runAs(process, async () => stop.abort()), process.killed]);
      await ended;
    }
    this.#running = [];
  }
}
