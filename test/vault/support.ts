import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';

export const ERASED = 'erased-person';

/** A prefix with a vault in a folder of its own. */
export class VaultedSite extends Site {
  vault = join(temporaryFolder(), 'vault');
  warnings = [];

  client(options = {}) {
    return new CohortClient({
      redis: this.redis.url,
      prefix: this.prefix,
      vault: this.vault,
      settings: { partitions: 2 },
      onLog: ({ level, message }) => level === 'warn' && this.warnings.push(message),
      ...options,
    });
  }

  /** As a process that was given no vault, on a machine with this state folder. */
  clientAt(stateFolder, options = {}) {
    const before = process.env.XDG_STATE_HOME;
    process.env.XDG_STATE_HOME = stateFolder;
    try {
      return this.client({ vault: undefined, environment: {}, ...options });
    } finally {
      process.env.XDG_STATE_HOME = before;
    }
  }

  async flush() {
    for (const { client } of await this.primaries()) await client.flushall();
  }

  removeVault() {
    rmSync(this.vault, { recursive: true });
  }

  entries() {
    return filesIn(this.vault);
  }

  /** Members lie in the vault as they are, and pushes in base64. */
  vaultHolds(id) {
    return this.entries().some((path) => {
      const text = readFileSync(path, 'latin1');
      const encoded = text.match(/[A-Za-z\d+/]{8,}/g) ?? [];
      return text.includes(id) || encoded.some((each) => Buffer.from(each, 'base64').includes(id));
    });
  }
}

export function filesIn(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .sort();
}

export async function loadFleet(client) {
  await client.sync('pinned', [...ids(0, 30), ERASED]);
  await client.sync('undone', [...ids(100, 30), ERASED]);
  await client.sync('deleted', ids(200, 5));
  await client.sync('paused', ids(300, 5));
  await client.apply('pushed', { add: [...ids(400, 20), ERASED] });
}

/** One decision of every kind. */
export async function decide(client) {
  await client.remove('pinned', ['user-0'], { note: 'opted out' });
  await client.add('pinned', ['tester']);
  await client.sync('undone', ids(105, 30));
  await client.rollback('undone');
  await client.delete('deleted');
  await client.pause('paused');
  await client.apply('pushed', { add: ['late'], remove: ['user-400'] });
  await client.erase([ERASED]);
}

export const DECIDED = {
  deleted: [],
  paused: sorted(ids(300, 5)),
  pinned: sorted([...ids(1, 29), 'tester']),
  pushed: sorted([...ids(401, 19), 'late']),
  undone: sorted(ids(100, 30)),
};

export async function indexOf(site) {
  const cohorts = Object.keys(DECIDED);
  return Object.fromEntries(await Promise.all(cohorts.map(async (id) => [id, await site.members(id)])));
}

/** The members are back, and so is what keeps them right. */
export async function expectDecided(site, client) {
  expect(await indexOf(site)).toEqual(DECIDED);
  const statuses = await client.statuses();
  expect(statuses.map(({ cohort, state, deleted }) => [cohort, deleted ? 'deleted' : state])).toEqual([
    ['deleted', 'deleted'],
    ['paused', 'paused'],
    ['pinned', 'live'],
    ['pushed', 'live'],
    ['undone', 'paused'],
  ]);
  expect((await client.vault()).problem).toBeUndefined();
  expect(await client.pins('pinned')).toMatchObject([
    { id: 'tester' },
    { id: 'user-0', pin: 'out', note: 'opted out' },
  ]);
  expect(await client.memberships('tester')).toEqual(['pinned']);

  await client.sync('pinned', [...ids(0, 30), ERASED]);
  expect(await site.members('pinned')).toEqual(DECIDED.pinned);
  expect(await client.sync('undone', ids(105, 30))).toMatchObject({ outcome: 'held' });
}
