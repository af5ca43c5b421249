// What Redis may hold once all is at rest, judged by the keys' names and by searching their bytes.
import { EVERYONE, GROUP_TYPES, storedIdsOf } from '../people.js';
import type { Stage } from '../stage.js';
import { PREFIX } from '../wire.js';
import type { Oracle } from './oracle.js';
import { demand } from './violation.js';

const READ_KEYS = `
local found = {}
for _, key in ipairs(redis.call('KEYS', ARGV[1] .. ':*')) do
  local kind = redis.call('TYPE', key).ok
  if kind ~= 'string' then
    local values = redis.call(kind == 'set' and 'SMEMBERS' or 'HGETALL', key)
    found[#found + 1] = { key, redis.call('PTTL', key), table.concat(values, ' ') }
  end
end
return found`;

export interface StoredKey {
  readonly name: string;
  readonly expires: boolean;
  readonly text: string;
}

/** All but the strings, which are markers and the like. */
export async function readKeys(stage: Stage): Promise<StoredKey[]> {
  const shards = await stage.sendToEachShard({ name: 'eval', args: [READ_KEYS, 0, PREFIX] });
  return (shards as [Buffer, number, Buffer][][])
    .flat()
    .map(([name, ttl, text]) => ({ name: String(name), expires: ttl >= 0, text: text.toString('latin1') }))
    .sort((a, b) => a.name.localeCompare(b.name));
}

/** No key holds an erased id, and none of a cohort with a hashed group type holds an id in clear. */
export function checkIds(oracle: Oracle, keys: readonly StoredKey[]): void {
  const holderOf = (ids: string[], among: readonly StoredKey[]): string | undefined =>
    among.find(({ name, text }) => ids.some((id) => name.includes(id) || text.includes(id)))?.name;
  // The manual lets a frozen worker's writes expire.
  const lasting = keys.filter(({ expires }) => !(expires && oracle.faults.has('stall')));

  for (const groupType of GROUP_TYPES) {
    const holder = holderOf(storedIdsOf(oracle.erased[groupType].read().must, groupType), lasting);
    demand(!holder, 'erased', () => `${holder} holds an erased id.`);
  }
  for (const { name, groupType } of Object.values(oracle.cohorts)) {
    const own = groupType === 'Hashed' ? lasting.filter((key) => key.name.includes(`:${name}`)) : [];
    const holder = holderOf(storedIdsOf(EVERYONE, 'User'), own);
    demand(!holder, 'erased', () => `${holder} holds an id in clear.`);
  }
}

/** Whether its record says that the previous version is kept as a change set, and so has no copy. */
export function keepsUndo(cohort: string, keys: readonly StoredKey[]): boolean {
  return keys.some(({ name, text }) => name === `${PREFIX}:cohort:${cohort}` && text.includes('"undo":{'));
}

/** No bucket of the cohort is stored more often than it has versions. */
export function checkCopies(cohort: string, keys: readonly StoredKey[], versions: number): void {
  const buckets = keys.filter(({ name }) => name.startsWith(`${PREFIX}:bucket:${cohort}:`));
  for (const { name } of buckets) {
    const copies = buckets.filter((other) => other.name.endsWith(name.slice(name.lastIndexOf(':'))));
    demand(
      copies.length <= versions,
      'no leak',
      () =>
        `${cohort} should have ${versions} versions, and has ${copies.map((copy) => copy.name).join(', ')}.`,
    );
  }
}

/** Once everything has aged out, only buckets of live versions are left, and waiting pushes. */
export function checkAgedOut(cohort: string, keys: readonly StoredKey[], pushesWait: boolean): void {
  const kinds = pushesWait ? ['@changes'] : ['@changes', '@pushed'];
  const left = keys.find(({ name }) => kinds.some((kind) => name.includes(`:${kind}:${cohort}:`)));
  demand(!left, 'no leak', () => `${left!.name} is never reclaimed.`);
}
