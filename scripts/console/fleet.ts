// A small, made-up fleet with something of everything that the console shows.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mapAtOnce } from '../../lib/contract/at-once.js';
import { configurationIn } from '../../lib/contract/configuration.js';
import { isError } from '../../lib/contract/errors.js';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { readLocalConfig } from '../../lib/surfaces/client/local-config.js';
import { temporaryFolder } from '../servers/index.js';

/** Is in several cohorts, and pinned in one. */
export const SOME_PERSON = 'user-5500';

interface Plan {
  readonly id: string;
  readonly owner: string;
  readonly description: string;
  /** The first id's number, and how many leave with each version. */
  readonly first: number;
  readonly churn: number;
  /** Of each version. The last is in the file, and waits for a refresh. */
  readonly sizes: readonly number[];
}

// biome-ignore format: a table
const PLANS: readonly Plan[] = [
  { id: 'buyers', owner: 'growth', description: 'Bought something in the last 90 days', first: 1, churn: 130,
    sizes: [8210, 8304, 8466, 8431, 8590, 8873, 9121, 9094, 9052, 9188, 9415, 9702, 9761, 9934, 10_480] },
  { id: 'newsletter', owner: 'marketing', description: 'Gets the weekly letter', first: 5200, churn: 45,
    sizes: [6120, 6183, 6161, 6290, 6402, 6377, 6511, 6590] },
  { id: 'opted-out', owner: 'privacy', description: 'Wants no offers', first: 7000, churn: 2,
    sizes: [912, 931, 968, 974, 1019, 1033] },
  { id: 'beta-testers', owner: 'platform', description: 'Sees features before their release', first: 100, churn: 6,
    sizes: [240, 252, 331, 327, 318, 346, 352] },
  { id: 'churn-risk', owner: 'growth', description: 'Likely to cancel this month', first: 3000, churn: 210,
    sizes: [3340, 3188, 3251, 3020, 2937, 2874, 611] },
  { id: 'enterprise', owner: 'sales', description: 'Has a seat on an enterprise plan', first: 3500, churn: 9,
    sizes: [1480, 1502, 1497, 1563, 1571] },
];

const PROMO = {
  id: 'spring-promo',
  owner: 'marketing',
  description: 'Half of the buyers who take offers',
  source: { allOf: ['buyers'], noneOf: ['opted-out'], percent: 50 },
};

/** Loads it, and gives the options with which a command acts on it. */
export async function loadFleet(redis: string, signal?: AbortSignal): Promise<string[]> {
  // Each file is whole when it is read.
  process.env.COHORT_SYNC_FILE_SETTLE = '0';
  const folder = temporaryFolder();
  const [path, vault] = [join(folder, 'cohort-sync.config.json'), join(folder, 'vault')];
  const cohorts = PLANS.map(({ id, owner, description }) => ({
    id,
    owner,
    description,
    source: `${id}.csv`,
  }));
  writeFileSync(path, JSON.stringify({ cohorts: [...cohorts, PROMO] }));
  const config = readLocalConfig(path);
  const client = new CohortClient({
    redis,
    vault,
    environment: {},
    configOf: (id) => configurationIn(config, id),
  });
  const by = (name: string, reason: string): object => ({ by: name, reason, note: reason, signal });

  await mapAtOnce(PLANS, 3, async (plan) => {
    for (const version of plan.sizes.keys()) {
      writeExport(folder, plan, version);
      if (version < plan.sizes.length - 1) await client.sync(plan.id, undefined, { automatic: true, signal });
    }
  });
  await client.sync(PROMO.id, undefined, by('maya', 'The spring campaign starts on Monday'));
  await client.add('beta-testers', [SOME_PERSON], {
    ...by('sam', 'Trying the new editor, ticket 4821'),
    for: '14 days',
  });
  await client.add('beta-testers', ['qa-1', 'qa-2', 'qa-3'], by('ines', 'Test accounts'));
  await client.remove('beta-testers', ['user-200'], by('sam', 'Asked to leave the beta'));
  await client.pause('newsletter', by('maya', 'Moving to the new mail provider'));
  // Its last export has lost most of its rows, so the brake holds it.
  await client.sync('churn-risk', undefined, { automatic: true, signal });
  writeFileSync(join(folder, 'enterprise.csv'), '<!DOCTYPE html>\n<html><body>Please log in</body></html>\n');
  await client.sync('enterprise', undefined, { automatic: true, signal }).catch((error: unknown) => {
    if (!isError(error, 'SourceInvalid')) throw error;
  });
  // The cap slows a refresh enough for its progress to be seen.
  return ['--config', path, '--vault', vault, '--max-writes-per-second', '200'];
}

function writeExport(folder: string, { id, first, churn, sizes }: Plan, version: number): void {
  const start = first + churn * version + Math.round((churn / 3) * Math.sin(version));
  const ids = Array.from({ length: sizes[version]! }, (_, at) => `user-${start + at}\n`);
  writeFileSync(join(folder, `${id}.csv`), `user_id\n${ids.join('')}`);
}
