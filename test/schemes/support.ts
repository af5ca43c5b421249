import { createHmac } from 'node:crypto';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { decodedBlock } from '../support/blocks.js';
import { sorted } from '../support/site.js';

export const KEY = 'correct horse battery staple';
export const PEOPLE = ['Ann@Example.com', 'bob@example.com', 'ZOË@example.com'];

/** Uses none of the product's code. */
export function hashOf(id, key = KEY) {
  return createHmac('sha256', key).update(id).digest('hex').slice(0, 32);
}

export function hashesOf(people) {
  return sorted(people.map((id) => hashOf(id.toLowerCase())));
}

export function referenceTo(key) {
  const variable = `TEST_HASH_KEY_${Buffer.from(key).toString('hex')}`;
  process.env[variable] = key;
  return `env:${variable}`;
}

/** With a key, it asks for hashing. */
export function clientOf(site, key?, options = {}) {
  const hashKey = key === undefined ? undefined : referenceTo(key);
  return new CohortClient({
    redis: site.redis.url,
    prefix: site.prefix,
    environment: {},
    vault: false,
    hashKey,
    ...options,
  });
}

/** Every key's name and content, as text. */
export async function everythingIn(site) {
  const { client } = site.redis;
  const read = { set: 'smembersBuffer', hash: 'hgetall', string: 'get' };
  const keys = await site.keys();
  const values = await Promise.all(keys.map(async (key) => client[read[await client.type(key)]](key)));
  return JSON.stringify([
    keys,
    values.map((value) => (Array.isArray(value) ? value.map(decodedBlock).map(String) : value)),
  ]);
}
