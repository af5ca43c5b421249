// What CloudFormation would do to a stack that release 3124ac5 deployed.
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { FROZEN_STACK, keptResources, READERS, resourcesOfReader } from './frozen-stack.js';
import { CONFIGS, resourcesOf } from './names/deployment.js';

const frozen = readFileSync(FROZEN_STACK, 'utf8')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line));

describe.each(CONFIGS)('updating the released stack %s', (config) => {
  let today;
  beforeAll(async () => {
    today = await resourcesOf(checkout, config, { readers: READERS });
  });

  test("replaces no cache, user, state machine or network, and no reader's access", () => {
    const before = frozen.filter((resource) => resource.config === config);
    const after = new Map(keptResources(today).map((resource) => [resource.id, { config, ...resource }]));

    expect(before.length).toBeGreaterThan(3);
    expect(before.map(({ id }) => after.get(id))).toEqual(before);
  });

  test("removing the first reader then leaves the others' resources as they are", async () => {
    const [, ...rest] = READERS.map((reader, ruleNumber) =>
      config === 'with-own-redis' ? { ...reader, ruleNumber } : reader,
    );

    const later = await resourcesOf(checkout, config, { readers: rest });

    expect(resourcesOfReader(later, READERS[0])).toEqual([]);
    for (const reader of rest) {
      expect(resourcesOfReader(later, reader)).toHaveLength(2);
      expect(resourcesOfReader(later, reader)).toEqual(resourcesOfReader(today, reader));
    }
  });
});
