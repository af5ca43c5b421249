import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { sourceSchema } from '../../lib/contract/source.js';
import { holdCommand } from '../../lib/sources/places/command.js';
import { deployedSourceSchema } from '../../lib/surfaces/cdk/cohorts/source-access.js';
import { builtCommand, checkout, findPrograms } from '../../scripts/programs.js';
import { type Server, startServer, until } from '../../scripts/servers/index.js';
import { runCli, spawnCli } from '../support/cli.js';
import { skipWithoutPostgres, startPostgres } from '../support/postgres.js';
import { run } from '../support/process.js';
import { ids, Site, sorted } from '../support/site.js';
import { expectFailure, folderOf, read } from './support.js';

let server: Server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

const output = (line: string, context = {}) => read(holdCommand(line, folderOf({})), {}, context);

test.each([
  ['a failure after whole rows', 'seq 5; exit 3', /exit code 3/],
  ['a failure early in a pipeline', '(seq 5; exit 4) | gzip', /exit code 4/],
  ['a failure in the middle of a row', String.raw`printf 'id,n\n1,a\n2'; exit 1`, /exit code 1/],
  ['a kill', 'seq 5; kill -KILL $$', /exit code 137/],
])('refuses the output of %s', (_, line, message) =>
  expectFailure(output(line), 'SourceUnreadable', message),
);

test('ends the command when its output is refused', async () => {
  const mark = join(folderOf({}), 'ended');
  const line = String.raw`trap 'touch ${mark}; exit' TERM; trap '' PIPE; printf '\a\n'; seq 300000 2>&-; sleep 60 & wait`;
  await expectFailure(output(line), 'SourceInvalid', /control character/);
  await until('the command has ended', () => existsSync(mark));
});

test.each([
  ['from the start', 'sleep 60'],
  ['after some rows', 'seq 5; sleep 60'],
  ['and ignores signals', "trap '' INT TERM; sleep 60"],
])('stops a command that is silent %s', async (_, line) => {
  const folder = folderOf({});
  const reading = read(holdCommand(`echo $$ > pid; ${line}`, folder), { sourceTimeout: 0.3 });
  await expectFailure(reading, 'SourceUnreadable', /printed nothing for 0.3 s/);
  const pid = readFileSync(join(folder, 'pid'), 'utf8').trim();
  // It is gone, or nobody has collected its exit code yet.
  await expect.poll(async () => (await run('ps', ['-o', 'stat=', '-p', pid])).stdout).toMatch(/^(Z|$)/);
});

test('a command may take longer than its timeout in all, and wait for Redis for longer too', async () => {
  const line = 'seq 300000; for i in a b c d e f; do sleep 0.2; echo $i; done';
  let pause = 1200;
  const drain = async () => {
    await sleep(pause);
    pause = 0;
  };
  const reading = await read(holdCommand(line, '.'), { sourceTimeout: 1 }, { sink: { drain } });
  expect(reading.ids).toHaveLength(300_006);
});

test('no request or deployment can name a command', async () => {
  for (const source of [
    { exec: 'seq 5' },
    { location: 'ids', exec: 'seq 5' },
    { location: 'command://seq 5' },
  ]) {
    expect(sourceSchema.safeParse(source).success).toBe(false);
    expect(deployedSourceSchema.safeParse(source).success).toBe(false);
  }
  expect(deployedSourceSchema.safeParse(holdCommand('seq 5', '.')).success).toBe(false);
  await expectFailure(read(`command://${'0'.repeat(32)}`), 'InvalidRequest', /only through sync --exec/);
  expect(await runCli(['sync', 'a', '--exec', 'seq 5', '--stack', 'none'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('never runs a command'),
  });
});

test("listen runs the config's command under its pattern, and never a message's", async () => {
  const site = new Site(server);
  const cohorts = [
    { id: 'a', source: { exec: 'cat ids' } },
    { id: 'b', source: { exec: 'cat ids', idPattern: String.raw`u\d` } },
  ];
  const folder = folderOf({ ids: 'u1\nu2\n#tag\n', config: JSON.stringify({ cohorts }) });
  const listener = spawnCli(['listen', '--config', join(folder, 'config'), ...site.args]);
  onTestFinished(() => void listener.child.kill('SIGKILL'));
  await listener.printed(/has joined/);
  const exec = `touch ${folder}/ran`;
  const messages = [{ cohort: 'a', exec, source: { exec } }, { cohort: 'a' }, { cohort: 'b' }];
  for (const [at, message] of messages.entries()) {
    await server.client.publish(`${site.prefix}:requests`, JSON.stringify({ message_id: at, ...message }));
  }
  await listener.printed(/"a" ended as promoted/);
  await listener.printed(/warning: "a": .*line 3: not shaped/);
  await listener.printed(/line 3: the id \[not logged\] does not match/);

  expect(await site.members('a')).toEqual(['#tag', 'u1', 'u2']);
  expect(existsSync(join(folder, 'ran'))).toBe(false);
  listener.child.kill('SIGINT');
  expect((await listener.result).stderr).not.toContain('#tag');
});

describe("the docs' recipe", () => {
  const docs = readFileSync(join(checkout, 'docs/sources.md'), 'utf8');
  const ODD = ['007', 'NULL', ' a', 'a,"b"', '(3 rows)', 'José'];
  const VALUES = `SELECT * FROM (VALUES ${ODD.map((id) => `('${id}')`).join()}, (NULL)) t(user_id)`;

  /** `define` makes the view that the recipe reads. `dying` fails after it has given many rows. */
  async function expectRecipeHolds(
    program: string,
    define: (sql: string) => string[],
    dying: string,
    options,
  ) {
    const site = new Site(server);
    const recipe = new RegExp(`cohort-sync (sync churn --exec "${program} [^\`]+?)\n\`\`\``).exec(docs)![1];
    async function syncFrom(query: string) {
      const view = await run(program, define(`CREATE OR REPLACE VIEW churn_risk AS ${query}`), options);
      expect(view).toMatchObject({ exitCode: 0 });
      return run(
        'sh',
        ['-c', `"$0" ${builtCommand} ${recipe} "$@"`, process.execPath, ...site.args],
        options,
      );
    }

    expect(await syncFrom(VALUES)).toMatchObject({ exitCode: 0 });
    expect(await site.members('churn')).toEqual(sorted(ODD));
    await site.sync('churn', ids(0, 10), { force: true });
    expect(await syncFrom(dying)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/boom[^]*error: The command ended with exit code 1/),
    });
    expect(await site.members('churn')).toEqual(sorted(ids(0, 10)));
  }
  const failingAt = (row: number) =>
    `SELECT 'user-' || CAST(CASE WHEN n < ${row} THEN '' || n ELSE 'boom' END AS int) AS user_id FROM generate_series(1, ${row}) t(n)`;

  test.skipIf(skipWithoutPostgres)(
    'for Postgres is exact, and loads nothing of a query that dies',
    async () => {
      const postgres = await startPostgres();
      onTestFinished(() => postgres.stop());
      await expectRecipeHolds('psql', (sql) => ['-c', sql], failingAt(20_000), { env: postgres.env });
    },
  );

  const [duckdb] = findPrograms('duckdb');
  test.skipIf(!duckdb && !process.env.CI)('for DuckDB is exact, and loads nothing of a query that dies', () =>
    expectRecipeHolds('duckdb', (sql) => ['warehouse.duckdb', '-c', sql], failingAt(20_000), {
      cwd: folderOf({}),
      env: { PATH: `${dirname(duckdb!)}${delimiter}${process.env.PATH}` },
    }),
  );
});
