import { type ActivityEntry, activityQuerySchema, ENTRIES_A_PAGE } from '../../activity/schema.js';
import type { Overlap, OverlapPage } from '../../computed/schema.js';
import type { ConfigurationOf, ConfiguredCohort } from '../../contract/configuration.js';
import { checkEach, type Finding } from '../../contract/doctor.js';
import { CohortSyncError } from '../../contract/errors.js';
import { inputsOf, isFormula } from '../../contract/formula.js';
import { type GcReport, type GcRequest } from '../../contract/gc.js';
import type { IdScheme } from '../../contract/id-scheme.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { type Request, requestSchema } from '../../contract/request.js';
import type { Result, Samples } from '../../contract/result.js';
import {
  maxSourcesOf,
  resolveSettings,
  type SettingOverrides,
  settingOverridesSchema,
  settingsFrom,
} from '../../contract/settings.js';
import type { CohortStatus, MemoryUse } from '../../contract/status.js';
import type { Restoration, RestoreRequest, VaultStatus } from '../../contract/vault.js';
import { restoreRequestSchema } from '../../contract/vault.js';
import type { ErasureReceipt, SavedErasures } from '../../erasure/schema.js';
import {
  type ChangeBatch,
  type Explanation,
  type HistoryEntry,
  type Since,
  sinceSchema,
} from '../../history/schema.js';
import type { Environment } from '../../login/environment.js';
import type { Switched } from '../../pausing/schema.js';
import type { PersonEntry } from '../../person/schema.js';
import type { Pin, PinChange } from '../../pins/schema.js';
import { locateVault } from '../../vault/choice.js';
import type { ExecutionFilter, ExecutionList } from '../remote/executions.js';
import { attributing, localActor } from './attributing.js';
import type { Backend } from './backend.js';
import { lookUpListed } from './bulk.js';
import { applyingUnkept } from './deciding.js';
import type { Results } from './each.js';
import { Eraser } from './erasure.js';
import { collectGarbage, type Fleet, resumeAll, syncAll, verifyAll } from './fleet.js';
import { following, inStages } from './following.js';
import type { ListedIds } from './listed-ids.js';
import { type Members, withSource } from './members.js';
import type {
  ActivityOptions,
  ApplyOptions,
  CallOptions,
  ClientOptions,
  EraseOptions,
  PinOptions,
  SharedOptions,
  SyncAllOptions,
  SyncOptions,
} from './options.js';
import { readAllPins, storePins } from './pins.js';
import { type MemberChanges, storePush } from './pushes.js';
import { redisBackend } from './redis-backend.js';
import { type LastFound, type StackBackend, stackBackend } from './stack-backend.js';
import { clientTargetOf, type Target } from './target.js';
import { restoreAll } from './vault.js';

type PersonOptions = CallOptions & { readonly groupType?: string | undefined };

/**
 * The command's operations, on Redis or on a deployment. It holds no connection between calls, so there is
 * nothing to close. A version that the brake holds is a result, and a failure is a `CohortSyncError`.
 */
export class CohortClient {
  readonly #target: Target;
  readonly #shared: SharedOptions;
  readonly #configOf: ConfigurationOf | undefined;
  readonly #environment: Environment;
  #identity: string | undefined;
  readonly #lastFound: LastFound = { until: 0 };
  readonly #isKeeper: boolean;

  constructor(options: ClientOptions = {}) {
    this.#target = clientTargetOf(options);
    this.#shared = options;
    this.#isKeeper = options.isKeeper === true;
    this.#configOf = options.configOf;
    this.#environment = options.environment ?? process.env;
  }

  /** Makes the cohort's members equal to these. Without any, it reads the source in the cohort's definition. */
  sync(cohort: string, members?: Members, options: SyncOptions = {}): Promise<Result> {
    const {
      groupType,
      dryRun,
      force,
      accept,
      ifVersion,
      automatic,
      staleAfter,
      lowercase,
      owner,
      description,
    } = options;
    const request: Request = {
      cohort,
      action: dryRun ? 'dry-run' : 'sync',
      groupType,
      force,
      accept,
      ifVersion,
      automatic,
      staleAfter,
      lowercase,
      owner,
      description,
    };
    if (members === undefined || isFormula(members))
      return this.run({ ...request, source: members }, options);
    return withSource(members, (source) => this.run({ ...request, source }, options));
  }

  /** Syncs several cohorts, `maxSources` at a time and inputs first. Without any, a deployment syncs all that it has. */
  async syncAll(
    cohorts?: readonly Pick<Request, 'cohort' | 'source' | 'groupType' | 'staleAfter' | 'settings'>[],
    options: SyncAllOptions = {},
  ): Promise<Results> {
    const deployed = cohorts ? [] : await this.#deployment(options).cohorts();
    const requests: readonly Request[] = cohorts ?? deployed.map(({ cohort }) => ({ cohort }));
    const stages = inStages(requests, ({ cohort, source }) => {
      const given =
        source ??
        (this.#configOf?.(cohort)?.listed ?? deployed.find((each) => each.cohort === cohort))?.source;
      return isFormula(given) ? inputsOf(given) : [];
    });
    const settings = resolveSettings(
      this.#configOf?.()?.settings,
      requests[0]?.settings,
      this.#with(options).settings,
    );
    return syncAll(this.#fleet(this.#bareBackend(options), options), stages, maxSourcesOf(settings));
  }

  /** Counts the members that two cohorts share, and those that each has alone. It stores nothing. */
  async overlap(first: string, second: string, options?: CallOptions): Promise<Overlap> {
    const backend = this.#backend(options);
    for (let from: OverlapPage['next']; ; ) {
      const { next, ...overlap } = await backend.admin({ operation: 'overlap', first, second, from });
      if (!next) return overlap;
      from = next;
    }
  }

  /** Compares the index with the live version. With `repair`, it puts right what differs. */
  verify(cohort: string, options: CallOptions & { repair?: boolean } = {}): Promise<Result> {
    return this.run({ cohort, action: options.repair ? 'repair' : 'verify' }, options);
  }

  /** Checks every cohort, or `only` these, in one pass over the index. Each in doubt then gets a `verify`. */
  async verifyAll(options: CallOptions & { repair?: boolean; only?: string[] } = {}): Promise<Results> {
    return verifyAll(this.#fleet(this.#backend(options), options));
  }

  /**
   * Undoes the last refresh, or goes back `to` a version from `history`, and pauses the cohort. With a status's
   * token or `ifVersion`, only if nothing has changed since.
   */
  rollback(
    cohort: string,
    options: CallOptions & Pick<Request, 'rollbackToken' | 'to' | 'ifVersion'> = {},
  ): Promise<Result> {
    const { rollbackToken, to, ifVersion } = options;
    return this.run({ cohort, action: 'rollback', rollbackToken, to, ifVersion }, options);
  }

  /** Adds and removes ids, until the next export replaces them. It creates the cohort if need be. */
  apply(cohort: string, changes: MemberChanges, options: ApplyOptions = {}): Promise<Result> {
    return applyingUnkept(this.#backend(options), async (backend) => {
      const erased = await storePush(backend, cohort, changes, this.#with(options));
      return withLeftOut(await this.run({ cohort, action: 'reconcile' }, options), erased);
    });
  }

  /** Pins ids in the cohort, whatever its exports say. */
  add(cohort: string, ids: ListedIds, options: PinOptions = {}): Promise<Result> {
    return this.#pin(cohort, 'in', ids, options);
  }

  /** Pins ids out of the cohort, whatever its exports say. */
  remove(cohort: string, ids: ListedIds, options: PinOptions = {}): Promise<Result> {
    return this.#pin(cohort, 'out', ids, options);
  }

  /** Lets the cohort's exports decide about these ids again. */
  unpin(cohort: string, ids: ListedIds, options: CallOptions = {}): Promise<Result> {
    return this.#pin(cohort, 'none', ids, options);
  }

  /** Newest first. */
  pins(cohort: string, options?: CallOptions): Promise<Pin[]> {
    return readAllPins(this.#backend(options), cohort);
  }

  /** Takes people out of every cohort of a group type, and keeps them out. It throws unless nothing holds their ids. */
  erase(ids: ListedIds, options?: EraseOptions): Promise<ErasureReceipt> {
    return this.#erasing(options, (eraser) => eraser.erase(ids));
  }

  /** Lets the next export load these ids again. */
  unerase(ids: ListedIds, options?: EraseOptions): Promise<ErasureReceipt> {
    return this.#erasing(options, (eraser) => eraser.unerase(ids));
  }

  /** The list of erased ids, for another prefix or for your records. It holds none in clear. */
  saveErasures(options?: CallOptions): Promise<SavedErasures> {
    return this.#erasing(options, (eraser) => eraser.save());
  }

  /** Adds a saved list to the one in Redis, and gives how many ids that added. `force` first accepts any loss, as `restore` can. */
  async restoreErasures(
    saved: SavedErasures | undefined,
    options: CallOptions & { force?: boolean | undefined } = {},
  ): Promise<number> {
    if (options.force) await this.#backend(options).admin({ operation: 'restore', acceptLoss: true });
    return this.#erasing(options, (eraser) => eraser.restore(saved));
  }

  /** Gives Redis what it lacks, from the prefix's vault or `from` another, which it only reads. */
  restore(options: CallOptions & RestoreRequest = {}): Promise<Restoration> {
    const { from, acceptLoss } = parseInput(restoreRequestSchema, options, 'The request');
    if ('stack' in this.#target && from !== undefined && !from.startsWith('s3://'))
      throw new CohortSyncError(
        'InvalidRequest',
        'A deployment reads only a vault in S3. Copy the folder there.',
      );
    return restoreAll(
      this.#backend(options),
      { from: from && locateVault(from), acceptLoss },
      this.#with(options),
    );
  }

  /** Where the vault is, and how far it is behind. Undefined if the prefix has none. */
  async vault(options?: CallOptions): Promise<VaultStatus | undefined> {
    return (await this.#backend(options).admin({ operation: 'vault' })) ?? undefined;
  }

  /** How full Redis is. */
  memory(options?: CallOptions): Promise<MemoryUse> {
    return this.#backend(options).admin({ operation: 'memory' });
  }

  /** Removes the cohort from the index, drops its versions, and pauses it. */
  delete(cohort: string, options?: CallOptions): Promise<Result> {
    return this.run({ cohort, action: 'delete' }, options);
  }

  /** Takes a cohort over from Amplitude's evaluation-proxy. */
  adopt(cohort: string, options?: CallOptions): Promise<Result> {
    return this.run({ cohort, action: 'adopt' }, options);
  }

  /** Hands a cohort back to Amplitude's evaluation-proxy. */
  release(cohort: string, options?: CallOptions): Promise<Result> {
    return this.run({ cohort, action: 'release' }, options);
  }

  /** Runs any request through the state machine, to its end. The settings of the options win over its own. */
  async run(request: Request, options?: CallOptions): Promise<Result> {
    return this.#backend(options).run(this.#checked(request, options));
  }

  #checked(request: Request, options: CallOptions | undefined): Request {
    const { settings, hashKey } = this.#with(options);
    const withSettings = {
      ...request,
      hashKey: request.hashKey ?? hashKey,
      settings: { ...request.settings, ...settings },
    };
    parseInput(requestSchema, withSettings, 'The request');
    return withSettings;
  }

  async status(cohort: string, options?: CallOptions): Promise<CohortStatus> {
    // An `undefined` would ask for every cohort.
    return (await this.#backend(options).admin({ operation: 'status', cohort: cohort ?? '' }))[0]!;
  }

  /** The status of every cohort. */
  statuses(options?: CallOptions): Promise<CohortStatus[]> {
    return this.#backend(options).admin({ operation: 'status' });
  }

  /** Stops the cohort's automatic refreshes. */
  pause(cohort: string, options?: CallOptions): Promise<CohortStatus> {
    return applyingUnkept(this.#backend(options), (backend) =>
      backend.admin({ operation: 'setPaused', cohort, paused: true }),
    );
  }

  /** It also applies the pushes, or the changes in its inputs, that have waited meanwhile. */
  resume(cohort: string, options?: CallOptions): Promise<CohortStatus> {
    return applyingUnkept(this.#backend(options), async (backend) => {
      const status = await backend.admin({ operation: 'setPaused', cohort, paused: false });
      if (!status.inbox?.waiting && !status.behind) return status;
      await this.run({ cohort, action: 'reconcile' }, options);
      return this.status(cohort, options);
    });
  }

  /** Pauses every cohort that is not paused yet. */
  pauseAll(options?: CallOptions): Promise<Switched> {
    return applyingUnkept(this.#backend(options), (backend) =>
      backend.admin({ operation: 'setAllPaused', paused: true }),
    );
  }

  /** Lifts only the pauses that `pauseAll` has made, and applies what has waited meanwhile. */
  resumeAll(options: CallOptions = {}): Promise<Switched> {
    return applyingUnkept(this.#bareBackend(options), (backend) => resumeAll(this.#fleet(backend, options)));
  }

  /** Who changed what and why, in one cohort or in all, newest first. */
  async activity(cohort?: string, options: ActivityOptions = {}): Promise<ActivityEntry[]> {
    const backend = this.#backend(options);
    const query = parseInput(activityQuerySchema, { ...options, cohort }, 'The request');
    const entries: ActivityEntry[] = [];
    for (;;) {
      const [limit, before] = [query.limit - entries.length, entries.at(-1)?.id ?? query.before];
      const page = await backend.admin({ operation: 'activity', cohort, limit, before });
      entries.push(...page);
      if (page.length < ENTRIES_A_PAGE || page.length === limit) return entries;
    }
  }

  /** The cohorts that an id is in. Each call connects, so on a request path use `CohortReader`. */
  memberships(id: string, options: CallOptions & { groupType?: string } = {}): Promise<string[]> {
    const { groupType = DEFAULT_GROUP_TYPE } = options;
    return this.#backend(options).admin({ operation: 'memberships', groupType, id });
  }

  /** The cohorts of each of up to 100,000 ids. It throws unless it can tell for all of them. */
  membershipsOfEach(
    ids: ListedIds,
    options?: CallOptions & { groupType?: string },
  ): Promise<Map<string, string[]>> {
    return lookUpListed(this.#backend(options), ids, this.#with(options));
  }

  /** Each id of the live version once, in batches and in no order. It throws rather than end short. */
  export(cohort: string, options?: CallOptions): AsyncIterable<string[]> {
    return this.#backend(options).members(cohort);
  }

  /** What the ids that `export` and `changes` give have been through. Undefined if they are as they came. */
  async idScheme(cohort: string, options?: CallOptions): Promise<IdScheme | undefined> {
    return (await this.status(cohort, options)).idScheme;
  }

  /** The cohort's promotions, newest first. */
  history(cohort: string, options?: CallOptions): Promise<HistoryEntry[]> {
    return this.#backend(options).admin({ operation: 'history', cohort });
  }

  /** A few of the ids that the held version with this digest would add and remove, while it is stored. */
  heldSamples(cohort: string, digest: string, options?: CallOptions): Promise<Samples> {
    return this.#backend(options).admin({ operation: 'heldSamples', cohort, digest });
  }

  /** The sizes of each cohort's last 30 versions, oldest first, for up to 100 cohorts. It reads far less than `history`. */
  recentSizes(cohorts: readonly string[], options?: CallOptions): Promise<number[][]> {
    return this.#backend(options).admin({ operation: 'recentSizes', cohorts: [...cohorts] });
  }

  /**
   * Who has joined and left since a version or a time, and by default in the last promotion. There is at least
   * one batch. It throws rather than end short.
   */
  changes(
    cohort: string,
    options: CallOptions & { since?: Since | undefined } = {},
  ): AsyncIterable<ChangeBatch> {
    return this.#backend(options).changes(cohort, parseInput(sinceSchema.optional(), options.since, 'since'));
  }

  /** Whether an id is in the cohort, since when, and why. */
  explain(cohort: string, id: string, options?: CallOptions): Promise<Explanation>;
  /** The same for each cohort that holds the id, pins it or has lately lost it, in one group type or in all. */
  explain(id: string, options?: PersonOptions): Promise<PersonEntry[]>;
  explain(
    first: string,
    second?: string | PersonOptions,
    options?: CallOptions,
  ): Promise<Explanation | PersonEntry[]> {
    if (typeof second === 'string')
      return this.#backend(options).admin({ operation: 'explain', cohort: first, id: second });
    return this.#backend(second).admin({ operation: 'person', id: first, groupType: second?.groupType });
  }

  /** Reclaims what is abandoned or has aged out, and finishes refreshes that died while changing the index. */
  async gc(options: CallOptions & Omit<GcRequest, 'settings'> = {}): Promise<GcReport> {
    return collectGarbage(this.#fleet(this.#backend(options), options));
  }

  /** Tries what a refresh and a reader need, and these cohorts' sources. A deployment tries its own. */
  async doctor(cohorts: readonly ConfiguredCohort[] = []): Promise<Finding[]> {
    if ('stack' in this.#target)
      return (await import('../remote/doctor.js')).examineStack(this.#target.stack);
    const [{ examineRedis }, { examineSource }] = await Promise.all([
      import('../doctor/redis.js'),
      import('../doctor/source.js'),
    ]);
    return [
      ...(await examineRedis(this.#target.location)),
      ...(await checkEach(cohorts, ({ cohort, source, groupType }) =>
        isFormula(source) ? Promise.resolve([]) : examineSource(cohort, source, groupType),
      )),
    ];
  }

  /** A deployment's executions, newest first. */
  async runs(options: CallOptions & Partial<ExecutionFilter> = {}): Promise<ExecutionList> {
    const { cohort, failed, limit = 20 } = options;
    return this.#deployment(options).executions({ cohort, failed, limit });
  }

  /** Replays a deployment's failed execution, named as `runs` names it or by its ARN, to its end. */
  async redrive(execution: string, options?: CallOptions): Promise<Result> {
    return this.#deployment(options).redrive(execution);
  }

  #pin(cohort: string, pin: PinChange['pin'], ids: ListedIds, options: PinOptions): Promise<Result> {
    return applyingUnkept(this.#backend(options), async (backend) => {
      const { note, until } = options;
      const end = { for: options.for, until: until instanceof Date ? (until.toJSON() ?? '') : until };
      const erased = await storePins(backend, { cohort, pin, ids, note, ...end }, this.#with(options));
      return withLeftOut(await this.run({ cohort, action: 'reconcile', keepContent: true }, options), erased);
    });
  }

  #fleet<Options extends CallOptions>(backend: Backend, options: Options): Fleet<Options> {
    const run = async (request: Request): Promise<Result> => backend.run(this.#checked(request, options));
    return { backend, run, options: { ...options, ...this.#with(options) } };
  }

  #erasing<T>(options: EraseOptions | undefined, work: (eraser: Eraser) => Promise<T>): Promise<T> {
    const deepGc = (): Promise<GcReport> => this.gc({ ...options, deep: true, spareProxy: true });
    return applyingUnkept(this.#backend(options), (backend) =>
      work(new Eraser(backend, this.#with(options), deepGc)),
    );
  }

  #with(options: CallOptions = {}): CallOptions {
    const settings = { ...checked(this.#shared.settings), ...checked(options.settings) };
    return { ...this.#shared, ...options, settings };
  }

  /** `run` watches inputs by itself. */
  #backend(options: CallOptions | undefined): Backend {
    const backend = this.#bareBackend(options);
    return this.#isKeeper ? backend : following(backend, this.#with(options));
  }

  #bareBackend(options: CallOptions | undefined): Backend {
    const all = this.#with(options);
    if ('location' in this.#target) {
      const backend = redisBackend(this.#target.location, all, this.#configOf);
      return attributing(backend, all, async () => localActor(this.#environment));
    }
    const deployment = this.#deployment(options);
    return attributing(
      deployment,
      all,
      async () => (this.#identity ??= await deployment.identity()) ?? localActor(this.#environment),
    );
  }

  #deployment(options: CallOptions | undefined): StackBackend {
    if ('stack' in this.#target)
      return stackBackend(this.#target.stack, this.#with(options), this.#lastFound);
    throw new CohortSyncError('InvalidRequest', 'Only a deployment has executions. Name it with --stack.');
  }
}

function withLeftOut(result: Result, erased: number): Result {
  return erased > 0 ? { ...result, erased } : result;
}

function checked(settings: SettingOverrides = {}): SettingOverrides {
  return settingsFrom(parseInput(settingOverridesSchema, settings, 'A setting'));
}
