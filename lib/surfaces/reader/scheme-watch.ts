// A look-up needs its group type's id scheme, and must not pay a round trip for it.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { IdConverter } from '../../blocks/id-converter.js';
import { type IdScheme, isSameScheme, NO_SCHEME } from '../../contract/id-scheme.js';
import { newestOf, readEachCopy, SCHEME_TRUSTED_MS, type SchemeCopy } from '../../schemes/copies.js';
import { converterFor, schemeOfLiveCohorts } from '../../schemes/stored-ids.js';
import type { ReadStore } from '../../store/store.js';

/** Over HTTP, callers can name any group type. */
const MAX_GROUP_TYPES = 1000;
/** Once one shard has answered, how long the others have. One that is away must not hold up every look-up. */
const GRACE_MS = 50;

interface Known {
  readonly converter: IdConverter;
  /** Of the copy that it came from, or 0 if there was none. */
  readonly since: number;
}

interface Check {
  readonly startedAt: number;
  readonly outcome: Promise<Known>;
}

interface Watched {
  latest?: Check | undefined;
  /** The latest check that succeeded. */
  known?: Known & { readonly startedAt: number };
}

/**
 * Remembers each group type's scheme for as long as it may be trusted. A busy reader renews it in the background,
 * and an idle one alongside its next look-up.
 */
export class SchemeWatch {
  readonly #types = new LRUCache<string, Watched>({ max: MAX_GROUP_TYPES });

  /** Runs `read` with the type's converter. It may run twice, if the scheme turns out to have changed. */
  async lookUp<T>(store: ReadStore, groupType: string, read: (ids: IdConverter) => Promise<T>): Promise<T> {
    if (store.keys.hostedIndex) return read(IdConverter.NONE);
    let watched = this.#types.get(groupType);
    if (!watched) this.#types.set(groupType, (watched = {}));

    const now = performance.now();
    const { known } = watched;
    const check =
      watched.latest && now - watched.latest.startedAt < SCHEME_TRUSTED_MS / 2
        ? watched.latest
        : startCheck(store, groupType, watched);
    if (known && now - known.startedAt < SCHEME_TRUSTED_MS) return read(known.converter);

    // Whoever has a key does not want an id sent to Redis as it is, even on a guess.
    const guess = known?.converter ?? (store.schemeOptions ? undefined : IdConverter.NONE);
    const answer = guess && read(guess);
    answer?.catch(() => {});
    const { converter } = await check.outcome;
    return guess && isSameScheme(guess.scheme, converter.scheme) ? answer! : read(converter);
  }
}

function startCheck(store: ReadStore, groupType: string, watched: Watched): Check {
  const startedAt = performance.now();
  const before = watched.known;
  const found = findScheme(store, groupType, before);
  const outcome = found.then(async ({ scheme, since }) => {
    const isSame = before && isSameScheme(before.converter.scheme, scheme);
    const converter = isSame ? before.converter : await converterFor(store, groupType, scheme);
    if (startedAt > (watched.known?.startedAt ?? 0)) watched.known = { converter, since, startedAt };
    return { converter, since };
  });
  const check = { startedAt, outcome };
  // Redis is asked again at once. A failure over the key stands, or each look-up would fetch the secret.
  found.catch(() => {
    if (watched.latest === check) watched.latest = undefined;
  });
  outcome.catch(() => {});
  watched.latest = check;
  return check;
}

async function findScheme(
  store: ReadStore,
  groupType: string,
  before: Known | undefined,
): Promise<{ scheme: IdScheme; since: number }> {
  const remembered = before && { scheme: before.converter.scheme, since: before.since };
  const { copies, isComplete } = await answersOf(readEachCopy(store, groupType), before !== undefined);
  const newest = newestOf(isComplete ? copies : [...copies, remembered]);
  if (newest) return newest;
  if (remembered?.since === 0) return remembered;
  return { scheme: (isComplete && (await schemeOfLiveCohorts(store, groupType))) || NO_SCHEME, since: 0 };
}

/** It fails only if no shard answers. That a copy is missing says little, unless the scheme was known before. */
async function answersOf(
  reads: readonly Promise<SchemeCopy | undefined>[],
  wasKnown: boolean,
): Promise<{ copies: (SchemeCopy | undefined)[]; isComplete: boolean }> {
  const copies: (SchemeCopy | undefined)[] = [];
  const stop = new AbortController();
  await new Promise<unknown>((resolve) => {
    const noted = reads.map(async (read) => {
      const copy = await read;
      copies.push(copy);
      if (copy || wasKnown) sleep(GRACE_MS, undefined, { signal: stop.signal }).then(resolve, resolve);
    });
    void Promise.allSettled(noted).then(resolve);
  });
  stop.abort();
  if (copies.length === 0) await Promise.all(reads);
  return { copies: [...copies], isComplete: copies.length === reads.length };
}
