import { expect, onTestFinished, test } from 'vitest';
import { startStack } from '../remote/stack/index.js';
import { skipWithoutRuntime } from '../remote/stack/lambda.js';

const cohorts = [
  { id: 'copy', source: { anyOf: ['promo'] } },
  { id: 'promo', source: { allOf: ['buyers'], noneOf: ['out'] } },
  { id: 'buyers', source: 's3://exports/buyers.txt', schedule: 'rate(1 hour)' },
  { id: 'out', source: 's3://exports/out.txt', schedule: 'rate(1 hour)' },
];

test.skipIf(skipWithoutRuntime)(
  'a deployment loads and follows formulas by itself',
  { timeout: 600_000 },
  async () => {
    const stack = await startStack({ cohorts }, {});
    onTestFinished(() => stack.stop());
    const refresh = (cohort, text) => {
      stack.s3.put(`exports/${cohort}.txt`, text);
      return stack.tick(new RegExp(`sync ${cohort}`));
    };
    const copied = async () => {
      const people = ['ann', 'bob', 'cy'];
      const flags = await Promise.all(
        people.map((id) => stack.cluster.client.sismember(`cs:m:User:${id}`, 'copy')),
      );
      return people.filter((_, at) => flags[at]);
    };

    await stack.tick(/figures for the alarms/);
    await refresh('buyers', 'ann\nbob\ncy\n');
    expect(await copied()).toEqual([]);
    await refresh('out', 'bob\n');
    expect(await copied()).toEqual(['ann', 'cy']);
    await refresh('out', 'bob\ncy\n');
    expect(await copied()).toEqual(['ann']);

    await stack.tick(/Keeps the vault/);
    await Promise.all(stack.cluster.nodes.map(({ client }) => client.flushall()));
    await stack.tick(/Keeps the vault/);
    expect(await copied()).toEqual(['ann']);

    expect(await stack.command(['add', 'out', 'ann'])).toMatchObject({ exitCode: 0 });
    expect(await copied()).toEqual([]);
    expect((await stack.command(['overlap', 'buyers', 'out'])).json).toEqual({
      both: 3,
      onlyFirst: 0,
      onlySecond: 0,
    });
    expect(stack.guard.refusals).toEqual([]);
    expect([...stack.executions.values()].filter(({ status }) => status !== 'SUCCEEDED')).toEqual([]);
  },
);
