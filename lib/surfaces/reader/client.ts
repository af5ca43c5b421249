import { inBatches } from '../../contract/batches.js';
import type { Promotion } from '../../contract/channels.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { IdScheme } from '../../contract/id-scheme.js';
import { cohortIdSchema, DEFAULT_GROUP_TYPE, groupTypeSchema } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { findChanges } from '../../history/changes.js';
import { readVersion } from '../../history/members.js';
import { type ChangeSpan, type MemberChange, type Since, sinceSchema } from '../../history/schema.js';
import type { Client, RedisClient } from '../../redis/client.js';
import type { ReadStore } from '../../store/store.js';
import { readDescription, readLive } from './live.js';
import { type PromotionOptions, type PromotionSubscription, subscribeToPromotions } from './promotions.js';
import { type KeyOptions, readStoreOn } from './read-store.js';
import { LookUps } from './vouching/look-ups.js';

/** Look-ups in flight, so that a long list holds up neither Redis nor the client's other users. */
const IDS_AT_ONCE = 1000;

export interface ReaderOptions extends KeyOptions {
  /**
   * What ids identify, where a call does not say.
   * @default 'User'
   */
  readonly groupType?: string | undefined;
}

/** A cohort's live version. Times are milliseconds since the epoch. */
export interface CohortDescription {
  readonly cohortId: string;
  readonly groupType: string;
  readonly size: number;
  readonly digest: string;
  /** Rises with every promotion, a rollback included. */
  readonly lastModified: number;
  /** When a sync last found or made the index equal to the source. */
  readonly lastChecked: number;
  /** Since `lastChecked`, by this machine's clock. It keeps growing when refreshes stop. */
  readonly ageMs: number;
  /** Absent when ids are stored as they come. */
  readonly idScheme?: IdScheme | undefined;
}

/** The net change from `since` to `version`, each id once. Reading it throws rather than end short. */
export interface CohortChanges extends ChangeSpan, AsyncIterable<MemberChange> {}

/**
 * Reads cohorts on the caller's own ioredis client, which it neither configures nor closes. The
 * client's errors pass through: a failure never reads as "in no cohort".
 */
export class CohortReader {
  readonly #client: RedisClient;
  readonly #store: ReadStore;
  readonly #groupType: string;
  readonly #lookUps = new LookUps();

  constructor(client: RedisClient, options: ReaderOptions = {}) {
    this.#client = client;
    this.#store = readStoreOn(client, options);
    this.#groupType = checkedGroupType(options.groupType ?? DEFAULT_GROUP_TYPE);
  }

  /** The cohorts that an id is in, sorted, in one round trip. It throws `CannotTell` if one of them may be missing. */
  async cohortsOf(id: string, groupType?: string): Promise<string[]> {
    return this.#lookUps.cohortsOf(this.#store, this.#groupTypeOr(groupType), checkedId(id));
  }

  /** The cohorts of each id, in one round trip for every thousand. */
  async cohortsOfMany(ids: Iterable<string>, groupType?: string): Promise<Map<string, string[]>> {
    if (typeof ids === 'string') throw new CohortSyncError('InvalidRequest', 'Give a list of ids, not one.');
    const type = this.#groupTypeOr(groupType);
    const distinct = Array.from(new Set(ids), checkedId);
    const found = new Map<string, string[]>();
    for (const batch of inBatches(distinct, IDS_AT_ONCE)) {
      const cohorts = await Promise.all(batch.map((id) => this.#lookUps.cohortsOf(this.#store, type, id)));
      for (const [index, id] of batch.entries()) found.set(id, cohorts[index]!);
    }
    return found;
  }

  /** It throws `CannotTell` for a cohort that is unknown, not yet loaded or lost. A deleted one has no members. */
  async isMember(cohort: string, id: string, groupType?: string): Promise<boolean> {
    const type = this.#groupTypeOr(groupType);
    return this.#lookUps.isMember(this.#store, checkedCohort(cohort), type, checkedId(id));
  }

  /** Throws if `cohortsOf` would, without looking the id up. It tells a cache of answers when to drop them. */
  async check(id: string, groupType?: string): Promise<void> {
    return this.#lookUps.check(this.#store, this.#groupTypeOr(groupType), checkedId(id));
  }

  /** Undefined for a cohort with no live version. */
  async describe(cohort: string): Promise<CohortDescription | undefined> {
    const description = await readDescription(this.#store, checkedCohort(cohort));
    return description && { ...description, ageMs: Math.max(0, Date.now() - description.lastChecked) };
  }

  /** Each stored id of the version that is live when it starts, once, in no order. It throws rather than end short. */
  async *members(cohort: string): AsyncGenerator<string> {
    const live = await readLive(this.#store, checkedCohort(cohort));
    if (!live) {
      throw new CohortSyncError(
        'WrongState',
        `Cohort ${quoted(cohort)} has no live version. Check its name and the prefix, or sync it first.`,
      );
    }
    for await (const ids of readVersion(this.#store, live.version)) yield* ids.toBuffers().map(String);
  }

  /**
   * Who has joined and left since a version or a time. Version 0 has no members, so from there every member has
   * joined. It throws `HistoryTooShort` if those changes are no longer all kept.
   */
  async changes(cohort: string, since: Since): Promise<CohortChanges> {
    const from = parseInput(sinceSchema, since, 'since');
    const { read, ...span } = await findChanges(this.#store, checkedCohort(cohort), from);
    return {
      ...span,
      async *[Symbol.asyncIterator]() {
        for await (const batch of read())
          for (const change of ['left', 'joined'] as const)
            for (const id of batch[change]) yield { change, id };
      },
    };
  }

  /** Calls `listener` after each promotion, a rollback or a delete included. It opens one more connection. */
  onPromotion(
    listener: (promotion: Promotion) => void,
    options: PromotionOptions = {},
  ): Promise<PromotionSubscription> {
    return subscribeToPromotions(this.#client as Client, this.#store.keys.prefix, listener, options);
  }

  #groupTypeOr(given: string | undefined): string {
    return given === undefined ? this.#groupType : checkedGroupType(given);
  }
}

/** Any text may be looked up, but `undefined` must not pass for the id "undefined". */
function checkedId(id: string): string {
  if (typeof id === 'string') return id;
  throw new CohortSyncError(
    'InvalidRequest',
    `An id must be a string, and this one is of type ${typeof id}.`,
  );
}

function checkedCohort(cohort: string): string {
  return parseInput(cohortIdSchema, cohort, 'The cohort id');
}

function checkedGroupType(groupType: string): string {
  return parseInput(groupTypeSchema, groupType, 'The group type');
}
