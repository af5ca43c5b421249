// The data that earlier releases stored: what it is, and how it is saved and loaded.
import { readFileSync, writeFileSync } from 'node:fs';
import { flush, ids, keysLike, type Redis } from './plain.js';

/** Release 6826c86 wrote format 1, and release 3124ac5 wrote format 2. */
export type Format = 1 | 2;

export const DAY_MS = 86_400_000;
/** No stored time is further ahead than the longest `--keep-previous`. */
const FURTHEST_MS = 365 * DAY_MS;

const UNUSUAL = ['007', 'Zoë'];
export const OLDEST = [...ids(9, 8), ...UNUSUAL].sort();
export const OLDER = [...ids(10, 8), ...UNUSUAL].sort();
export const NEWER = [...ids(13, 9), ...UNUSUAL].sort();

/** What makes `NEWER` of `OLDER`. */
export const JOINED = ids(18, 4);
export const LEFT = ids(10, 3);
/** So few that the brake holds them. */
export const FEW = ids(13, 2);

export const ERASED = 'forget-me';
export const HASH_KEY = 'correct horse battery staple';
export const EMAILS = ['Ann@Example.com', 'ZOË@example.com'];

export const PROJECT = '123456';
export const PROXY_ROOT = `amplitude:v4:projects:${PROJECT}`;
export const PROXY_INDEX = `${PROXY_ROOT}:memberships:User:`;

export function proxyKey(rest: string): string {
  return `amplitude:v4:{projects:${PROJECT}:cohort:adopted}:${rest}`;
}

/** One line of a file. Each character of a hash's value or a set's member stands for one byte. */
interface Entry {
  key: string;
  /** The entry stands for one key with each of these between its braces. Most keys are such copies. */
  tags?: string;
  string?: string;
  hash?: Record<string, string>;
  set?: string[];
  ttlMs?: number;
}

const fileOfFormat = (format: Format): URL => new URL(`fixtures/format-${format}.jsonl`, import.meta.url);

async function entryOf({ client }: Redis, key: string): Promise<Entry> {
  const [type, ttl] = await Promise.all([client.type(key), client.pttl(key)]);
  const entry = { key, ttlMs: ttl < 0 ? undefined : ttl };
  if (type === 'string') return { ...entry, string: (await client.get(key))! };
  if (type === 'hash') {
    const fields = Object.entries(await client.hgetallBuffer(key));
    return {
      ...entry,
      hash: Object.fromEntries(fields.map(([name, bytes]) => [name, bytes.toString('latin1')])),
    };
  }
  if (type !== 'set') throw new Error(`Cannot save ${key}, which is a ${type}.`);
  return {
    ...entry,
    set: (await client.smembersBuffer(key)).map((bytes) => bytes.toString('latin1')).sort(),
  };
}

export async function saveData(redis: Redis, format: Format, startedAt: number): Promise<void> {
  const entries = new Map<string, Entry>();
  for (const key of await keysLike(redis, '*')) {
    const entry = { ...(await entryOf(redis, key)), key: key.replace(/\{.+\}/, '{}') };
    const [same, tag] = [JSON.stringify(entry), /\{(.+)\}/.exec(key)?.[1]];
    const earlier = entries.get(same)?.tags;
    entries.set(same, { ...entry, tags: earlier ? `${earlier} ${tag}` : tag });
  }
  const text = [{ startedAt, savedAt: Date.now() }, ...entries.values()]
    .map((line) => `${JSON.stringify(line)}\n`)
    .join('')
    // A version notes the path of its source, which was a temporary folder.
    .replace(/\/[^"#]*\/ids\.txt/g, '/exports/ids.txt')
    .replace(/[\x7f-\xff]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  writeFileSync(fileOfFormat(format), text);
}

/**
 * Replaces all that Redis holds with the frozen data. Its times move forward as if it had been saved `ageMs`
 * ago, so on any date its leases have lapsed, and its previous versions and change sets are still kept.
 */
export async function loadData(redis: Redis, format: Format, ageMs = 0): Promise<void> {
  const lines = readFileSync(fileOfFormat(format), 'utf8').trimEnd().split('\n');
  const [{ startedAt, savedAt }, ...entries] = lines.map((line) => JSON.parse(line));
  const shift = Date.now() - ageMs - savedAt;
  const isOurs = (time: number): boolean => time >= startedAt && time <= savedAt + FURTHEST_MS;
  // Times are in milliseconds, except that an inbox has microseconds.
  const moved = (text: string): string =>
    text.replace(/\b(\d{13})(\d{3})?\b/g, (found, ms, micros = '') =>
      isOurs(Number(ms)) ? `${Number(ms) + shift}${micros}` : found,
    );
  const bytes = (text: string): Buffer => Buffer.from(text, 'latin1');

  const { client } = redis;
  const load = async (key: string, { string, hash, set, ttlMs }: Entry): Promise<void> => {
    if (string !== undefined) await client.set(key, moved(string));
    if (hash)
      await client.hset(key, ...Object.entries(hash).flatMap(([name, text]) => [name, bytes(moved(text))]));
    if (set) await client.sadd(key, ...set.map(bytes));
    if (ttlMs) await client.pexpire(key, ttlMs - ageMs);
  };
  await flush(redis);
  await Promise.all(
    entries.flatMap((entry: Entry) =>
      (entry.tags?.split(' ') ?? ['']).map((tag) => load(entry.key.replace('{}', `{${tag}}`), entry)),
    ),
  );
}
