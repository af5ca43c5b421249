// What a deployment does, in one process: schedules, upkeep and requests on demand.

import { once, setMaxListeners } from 'node:events';
import { noteRedefinitions } from '../../activity/note.js';
import { addLinks, configuredLinks } from '../../computed/links.js';
import { Listener } from '../../consumers/listener.js';
import { sleepUnlessAborted } from '../../consumers/timing.js';
import { LISTENER_GROUP, requestChannel } from '../../contract/channels.js';
import { CohortSyncError, isError, toError } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { maxSourcesOf, resolveSettings, type SettingOverrides } from '../../contract/settings.js';
import { readNoticeUrl } from '../../notices/post.js';
import { withClient } from '../../redis/client.js';
import { defineCohorts } from '../../store/defining.js';
import { refuseReplica, withStore } from '../../store/store.js';
import { noteUnkept } from '../../vault/keep.js';
import { type LocalConfig, readLocalConfig } from '../client/local-config.js';
import {
  describeRejection,
  noteOmissions,
  publishRejection,
  requireNoRestart,
  watchFile,
} from './config-watch.js';
import { dutiesOf, type Services } from './duties.js';
import { watchExpiries } from './expiry-watch.js';
import { watchInputs } from './input-watch.js';
import { Keeper } from './keeper.js';
import { type Agenda, Scheduler, type Stop } from './scheduler.js';

/** Inside the 30 s that orchestrators usually allow after SIGTERM. */
const DRAIN_MS = 20_000;
const RETRY_MS = 1000;

export interface RunnerOptions extends Services {
  readonly path: string;
  /** As it was read from `path`. */
  readonly config: LocalConfig;
  /** They win over the config's. */
  readonly settings: SettingOverrides;
}

export class Runner {
  readonly #options: RunnerOptions;
  readonly #scheduler: Scheduler;
  readonly #keeper: Keeper;
  #config: LocalConfig;
  /** Why the file is not in force, if it is not. */
  #rejection: string | undefined;

  constructor(options: RunnerOptions) {
    this.#options = options;
    this.#config = options.config;
    this.#keeper = new Keeper({
      ...options,
      settings: () => resolveSettings(this.#config.settings, options.settings),
    });
    this.#scheduler = new Scheduler(options.location, this.#agendaOf(options.config), options.log);
  }

  /** The last good one. */
  get config(): LocalConfig {
    return this.#config;
  }

  /** After the signal, running refreshes have a little time to finish. */
  async run(signal: AbortSignal): Promise<void> {
    const { path, location, log } = this.#options;
    noteOmissions(undefined, this.#config, log);
    // Otherwise a mistake would first show when a notice is due.
    if (this.#config.notify) await readNoticeUrl(this.#config.notify);
    await this.#untilReachable(signal, async () => {
      await withStore(location, refuseReplica, signal);
      await this.#keeper.start(signal);
      await this.#define(signal);
    });
    if (signal.aborted) return;
    log.info(`Running ${countOf(this.#config)} from ${path}, under the prefix ${location.prefix}.`);

    const forced = new AbortController();
    setMaxListeners(0, signal, forced.signal);
    const stop = { asked: signal, forced: forced.signal };
    let drain: NodeJS.Timeout | undefined;
    signal.addEventListener('abort', () => {
      log.info(`Stopping. Running refreshes have ${DRAIN_MS / 1000} s to finish.`);
      drain = setTimeout(() => forced.abort(signal.reason), DRAIN_MS);
    });
    const ended = new AbortController();
    const working = Promise.all([
      this.#scheduler.run(stop),
      watchInputs(this.#options, stop, {
        listed: () => this.#config.listed.values(),
        define: () => this.#define(signal),
      }),
      watchExpiries(this.#options, stop),
      watchFile(path, signal, () => this.#reload(signal)),
      publishRejection(location, signal, () => this.#rejection),
      this.#config.listener === false ? undefined : this.#listen(stop),
    ]).finally(() => ended.abort());
    await Promise.all([working, this.#keeper.run(stop, ended.signal)]).finally(() => clearTimeout(drain));
  }

  #agendaOf(config: LocalConfig): Agenda {
    const settings = resolveSettings(config.settings, this.#options.settings);
    return {
      duties: dutiesOf(config, this.#options, this.#keeper),
      places: maxSourcesOf(settings),
      leaseMs: settings.lease * 1000,
    };
  }

  /** So a push or a pin finds its cohort's rules before the first sync, and as soon as the config changes them. */
  #define(signal: AbortSignal): Promise<void> {
    const { listed, settings = {} } = this.#config;
    return withStore(
      this.#options.location,
      async (store) => {
        await noteRedefinitions(store, await defineCohorts(store, [...listed.values()], settings));
        await addLinks(store, configuredLinks(listed.values()));
        await noteUnkept(store, { kind: 'all' });
      },
      signal,
    );
  }

  #reload(signal: AbortSignal): void {
    const { path, log } = this.#options;
    try {
      const config = readLocalConfig(path);
      if (!this.#rejection && JSON.stringify(config) === JSON.stringify(this.#config)) return;
      requireNoRestart(this.#config, config);
      this.#scheduler.follow(this.#agendaOf(config));
      log.info(`Took up ${path}, with ${countOf(config)}.`);
      noteOmissions(this.#config, config, log);
      this.#config = config;
      this.#rejection = undefined;
      this.#untilReachable(signal, () => this.#define(signal)).catch((error: unknown) =>
        log.warn(`Each cohort's new rules are stored with its next sync. ${toError(error).message}`),
      );
    } catch (error) {
      this.#rejection = describeRejection(toError(error));
      log.warn(`The last good config stays in force. ${toError(error).message}`);
    }
  }

  async #listen({ asked, forced }: Stop): Promise<void> {
    const { client, location, settings, log } = this.#options;
    const { endpoint, prefix } = location;
    const listed = (): LocalConfig['listed'] => this.#config.listed;
    const listen = (): Promise<void> =>
      withClient(endpoint, async (redis) => {
        const listener = new Listener({
          redis,
          prefix,
          channel: requestChannel(prefix),
          group: LISTENER_GROUP,
          settings: { lease: settings.lease },
          // Its counts of messages, every few seconds, would drown the rest.
          log: { ...log, info: (message, fields) => fields?.counts || log.info(message, fields) },
          get cohorts() {
            return [...listed().keys()];
          },
          refresh: async (cohort) => {
            if (!listed().has(cohort)) throw new CohortSyncError('WrongState', 'It has left the config.');
            return client.run({ cohort, automatic: true }, { signal: forced });
          },
          isPassing: (error) => isError(error, 'RedisUnavailable'),
        });
        await listener.start();
        log.info(`Taking requests on the channel ${requestChannel(prefix)}.`);
        if (!asked.aborted) await once(asked, 'abort');
        await listener.stop();
      });
    // Schedules are worth keeping even for a user who may not subscribe.
    await this.#untilReachable(asked, listen).catch((error: unknown) =>
      log.warn(`Requests on demand are off until a restart. ${toError(error).message}`),
    );
  }

  /** Wrong credentials stay wrong, whereas a server that is away may be back soon. */
  async #untilReachable(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    for (let attempt = 0; !signal.aborted; attempt++) {
      try {
        return await work();
      } catch (error) {
        if (signal.aborted) return;
        if (!isError(error, 'RedisUnavailable')) throw error;
        if (attempt === 0) this.#options.log.warn(`Waiting for Redis. ${error.message}`);
        await sleepUnlessAborted(RETRY_MS, signal);
      }
    }
  }
}

function countOf({ cohorts: { length } }: LocalConfig): string {
  return `${formatCount(length)} ${length === 1 ? 'cohort' : 'cohorts'}`;
}
