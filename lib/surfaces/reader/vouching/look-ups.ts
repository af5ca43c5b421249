// A look-up in the index, whose answer is given only if its shard vouches for it.

import { LRUCache } from 'lru-cache';
import { IdConverter } from '../../../blocks/id-converter.js';
import { accessString } from '../../../contract/access.js';
import { CohortSyncError } from '../../../contract/errors.js';
import { hashesProblem, type IdScheme, isSameScheme, NO_SCHEME } from '../../../contract/id-scheme.js';
import { command } from '../../../redis/commands.js';
import { SLOT_COUNT, slotOf } from '../../../redis/slots.js';
import { converterFor } from '../../../schemes/stored-ids.js';
import { MARKER_COUNT, slotOfMarker } from '../../../store/keys.js';
import { readMemberships } from '../../../store/member-index.js';
import type { ReadStore } from '../../../store/store.js';
import { cannotTell, type Listing, type Question } from './listing.js';
import { ProxyCohorts } from './proxy-cohorts.js';
import { ShardView } from './shard-view.js';

/** Over HTTP, callers can name any group type. */
const MAX_GROUP_TYPES = 1000;
/** An answer that comes longer after its check may have waited in the client for a server that restarted. */
const VOUCHED_MS = 1800;
const MAX_ROUNDS = 8;
/** A failure over the hash key stands for so long, or each look-up would fetch the secret. */
const KEY_FAILURE_MS = 1000;
/** Far apart, so that one shard which is away or wiped does not keep a reader from learning a scheme. */
const SPREAD_MARKERS = [10, 32, 53];

type Read<T> = (storedId: string) => Promise<T>;

/** It throws `CannotTell` where the index would say "no" without knowing. */
export class LookUps {
  readonly #views = new Map<number, ShardView>();
  /** For each shard, the marker whose copy of the directory is watched. */
  readonly #markers = new Map<string, number>();
  readonly #converters = new LRUCache<string, IdConverter>({ max: MAX_GROUP_TYPES });
  readonly #converting = new LRUCache<string, Promise<IdConverter>>({
    max: MAX_GROUP_TYPES,
    ttl: KEY_FAILURE_MS,
  });
  readonly #proxy = new ProxyCohorts();

  cohortsOf(store: ReadStore, groupType: string, id: string, hashedIn?: IdScheme): Promise<string[]> {
    return this.#lookUp(store, { groupType, hashedIn }, id, (stored) =>
      readMemberships(store, groupType, stored),
    );
  }

  isMember(store: ReadStore, cohort: string, groupType: string, id: string): Promise<boolean> {
    const { redis, keys } = store;
    return this.#lookUp(store, { groupType, cohort }, id, async (stored) => {
      const reply = await redis.call(command('sismember', keys.memberPrefix(groupType) + stored, cohort));
      return Number(reply) === 1;
    });
  }

  /** Throws as `cohortsOf` would, and sends nothing but a check that is due. */
  check(store: ReadStore, groupType: string, id: string): Promise<void> {
    return this.#lookUp(store, { groupType }, id, async () => {});
  }

  /** For a cohort with no record or no live version: throws if a loss or a wrong prefix may be why. */
  async assertNotLost(store: ReadStore, cohort: string): Promise<void> {
    const view = this.#viewOf(store, store.keys.record(cohort));
    const doubtIn = ({ standings }: Listing): boolean =>
      standings.size === 0 || standings.get(cohort)?.state === 'lost';
    try {
      if (doubtIn((await view.current(store)).value.listing)) await view.again(store);
    } catch (error) {
      throw withAccessRule(store, error);
    }
    const { listing } = view.value!;
    if (doubtIn(listing)) throw cannotTell(listing.doubtAboutCohort(cohort)!);
  }

  async #lookUp<T>(store: ReadStore, question: Question, id: string, read: Read<T>): Promise<T> {
    try {
      return await this.#ask(store, question, id, read);
    } catch (error) {
      throw withAccessRule(store, error);
    }
  }

  /** It takes one round trip, unless something has changed. */
  async #ask<T>(store: ReadStore, question: Question, id: string, read: Read<T>): Promise<T> {
    const { groupType, cohort, hashedIn } = question;
    let converter = this.#converters.get(groupType) ?? this.#guess(store);
    converter ??= await this.#learn(store, groupType);
    let hasLookedAgain = false;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const stored = hashedIn ? id : converter?.convert(id);
      const view = this.#viewOf(store, store.keys.memberPrefix(groupType) + (stored ?? id));
      const before = view.value;
      if (before && !store.keys.hostedIndex && !before.listing.hasReady(groupType)) view.watchRegistry();

      const checking = view.current(store);
      const asksHost = store.keys.hostedIndex && (before?.listing.restsOnHost(question) ?? true);
      const hostDoubt = asksHost ? unawaited(this.#proxy.doubtAbout(store, cohort)) : undefined;
      const isHopeless = stored === undefined || before?.listing.doubtAbout(question) !== undefined;
      const answer = isHopeless ? undefined : unawaited(read(stored));
      const { value: seen, answeredAt } = await checking;

      const doubt = seen.listing.doubtAbout(question);
      if (doubt) {
        // A directory that was checked with this look-up is current, whereas an inferred listing may not be.
        const isCurrent = checking instanceof Promise && (seen !== before || !seen.inferred);
        if (isCurrent || hasLookedAgain) throw cannotTell(doubt);
        hasLookedAgain = true;
        await view.again(store);
        continue;
      }
      const scheme = seen.listing.schemeOf(groupType) ?? converter?.scheme ?? NO_SCHEME;
      const problem = hashedIn && hashesProblem(groupType, scheme, hashedIn);
      if (problem) throw new CohortSyncError('SourceInvalid', `The list of ids: ${problem}`);
      if (!converter || !isSameScheme(converter.scheme, scheme)) {
        converter = await this.#convertBy(store, groupType, scheme);
        continue;
      }
      // The index may have been read before the repair that this listing tells of.
      if (!answer || (seen !== before && !(seen.tookOneCommand && !before))) continue;
      const unowned = seen.listing.restsOnHost(question) && (await hostDoubt);
      if (unowned) throw cannotTell(unowned);
      const result = await answer;
      if (performance.now() - answeredAt < VOUCHED_MS) return result;
    }
    throw new CohortSyncError('RedisUnavailable', 'The cohorts changed during every try at this look-up.');
  }

  /** Whoever has a key does not want an id sent to Redis as it is, even on a guess. */
  #guess({ schemeOptions, keys }: ReadStore): IdConverter | undefined {
    return schemeOptions && !keys.hostedIndex ? undefined : IdConverter.NONE;
  }

  /** The scheme decides which shard has an id, so any shard that knows it will do. */
  async #learn(store: ReadStore, groupType: string): Promise<IdConverter | undefined> {
    const schemes = SPREAD_MARKERS.map(async (marker) => {
      const { value } = await this.#viewAt(store, slotOfMarker(marker)).current(store);
      return value.listing.schemeOf(groupType) ?? Promise.reject(undefined);
    });
    const scheme = await Promise.any(schemes).catch(() => undefined);
    return scheme && this.#convertBy(store, groupType, scheme);
  }

  async #convertBy(store: ReadStore, groupType: string, scheme: IdScheme): Promise<IdConverter> {
    const name = JSON.stringify([groupType, scheme.lowercase, scheme.keyCheck]);
    const converting = this.#converting.get(name) ?? converterFor(store, groupType, scheme);
    if (!this.#converting.has(name)) this.#converting.set(name, converting);
    const converter = await converting;
    this.#converters.set(groupType, converter);
    return converter;
  }

  #viewOf(store: ReadStore, key: string): ShardView {
    return this.#viewAt(store, store.redis.clustered ? slotOf(key) : 0);
  }

  #viewAt({ redis }: ReadStore, slot: number): ShardView {
    const marker = redis.clustered ? this.#markerFor(redis, slot) : 0;
    const view = this.#views.get(marker) ?? new ShardView(marker);
    this.#views.set(marker, view);
    return view;
  }

  /** One on the slot's own shard. The nearest has to do for a shard that has none, or that is not known yet. */
  #markerFor(redis: ReadStore['redis'], slot: number): number {
    const nearest = Math.floor((slot * MARKER_COUNT) / SLOT_COUNT);
    const shard = redis.shardOf(slot);
    if (shard === undefined) return nearest;
    const isOnShard = (marker: number | undefined): boolean =>
      marker !== undefined && redis.shardOf(slotOfMarker(marker)) === shard;
    const known = this.#markers.get(shard);
    if (isOnShard(known)) return known!;
    const all = Array.from({ length: MARKER_COUNT }, (_, marker) => marker);
    const marker = [...this.#views.keys(), nearest, ...all].find(isOnShard);
    if (marker !== undefined) this.#markers.set(shard, marker);
    return marker ?? nearest;
  }
}

/** For a promise whose failure does not matter if nobody comes to wait for it. */
function unawaited<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

function withAccessRule({ keys }: ReadStore, error: unknown): unknown {
  if (!(error instanceof Error && /\bNOPERM\b/.test(error.message))) return error;
  const hosted = keys.hostedIndex ? ` %R~${keys.hostedIndex.layout.prefix}:v4:*` : '';
  // The server's own words may name a key, and so a member's id.
  return new CohortSyncError(
    'RedisRefused',
    'This Redis user may not read all that a look-up needs (NOPERM). Give it the access rule: ' +
      `${accessString('read', keys.prefix)}${hosted}`,
  );
}
