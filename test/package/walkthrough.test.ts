// Types the commands of the walkthrough and of the README as they are printed, in a fresh clone.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { findPrograms } from '../../scripts/programs.js';
import { startServer, temporaryFolder } from '../../scripts/servers/index.js';
import { run, start } from '../support/process.js';
import { freshClone } from './clone.js';

const server = await startServer();
afterAll(() => server[Symbol.asyncDispose]());

const clone = freshClone();
const home = temporaryFolder();
const env = {
  npm_config_prefix: join(home, 'global'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  // The clone has no servers of its own, and must not install any.
  PATH: [join(home, 'global/bin'), process.env.PATH, ...findPrograms('valkey-server').map(dirname)].join(
    delimiter,
  ),
};

/** The same command, on this test's server and in its home. */
function localised(line) {
  const [cli] = [...findPrograms('redis-cli'), ...findPrograms('valkey-cli')];
  return line
    .replace('redis://localhost:6379', server.url)
    .replace('redis-cli', `${cli} --no-raw -p ${server.port}`)
    .replaceAll('~/', `${home}/`);
}

const buildTime = () => statSync(join(clone, 'dist/cli/main.js')).mtimeMs;

function expectSameBuild(built) {
  expect(built && buildTime(), 'The clone was built again under the running command.').toBe(built);
}

/** Times differ, and the pages leave out the indented details of a result. */
const asShown = (text) => text.replace(/ \([\d.]+ s\)/g, '').replace(/^( {2}.*\n)+/gm, '  ...\n');

/** Each file that a page says to save, and each command with the lines that it shows under it. */
function* stepsOf(page) {
  const blocks = /(?:Save this as `(.+)`:\n\n)?```(\w+)\n([^]*?)```/g;
  for (const [, file, language, text] of readFileSync(page, 'utf8').matchAll(blocks)) {
    if (file) yield { line: `cat > ${file}`, input: text, shown: [] };
    if (language === 'sh')
      yield* text
        .trimEnd()
        .split('\n')
        .map((line) => ({ line, shown: [] }));
    if (language !== 'console') continue;
    for (const typed of asShown(text).split(/^\$ /m).slice(1)) {
      const [line, ...shown] = typed.trimEnd().split('\n');
      yield { line: localised(line), shown };
    }
  }
}

function expectAsShown(line, shown, { exitCode, stdout, stderr }) {
  expect({ line, exitCode, stderr }).toMatchObject({ exitCode: 0 });
  const printed = shown.length > 0 ? asShown(stdout).trimEnd().split('\n') : [];
  expect(printed).toEqual(shown);
}

/** It runs until Ctrl-C, which a terminal sends to the whole group. */
async function expectConsoleDemo(demo) {
  await demo.printed(/#token=/).finally(() => process.kill(-Number(demo.child.pid), 'SIGINT'));
  expect((await demo.result).stdout).toContain('Stopped the server');
}

/** Gives the commands that succeeded and printed what the page shows, and throws at any other. */
async function follow(steps) {
  const shell = ['set -e'];
  const done = [];
  for (const { line, input, shown } of steps) {
    const options = { cwd: clone, env, input };
    const script = (last) => ['-c', [...shell, last].join('\n')];
    if (line === 'cohort-sync run') {
      const running = start('bash', script(`exec ${line}`), options);
      onTestFinished(() => void running.child.kill('SIGKILL'));
      for (const text of shown) await running.printed(new RegExp(text));
    } else if (line.startsWith('npm start -- --console')) {
      await expectConsoleDemo(start('bash', script(line), { ...options, detached: true }));
    } else {
      const built = line.startsWith('npm link') ? buildTime() : undefined;
      const check = async () => expectAsShown(line, shown, await run('bash', script(line), options));
      // A busy machine needs longer than the page's pause.
      await (line.startsWith('sleep') ? vi.waitFor(check, { timeout: 60_000 }) : check());
      expectSameBuild(built);
    }
    shell.push(...line.split(' && ').filter((command) => /^(cd|export) /.test(command)));
    done.push(line);
  }
  return done;
}

test('the walkthrough leads to an application that reads a scheduled cohort', {
  timeout: 400_000,
}, async () => {
  expect(await follow(stepsOf('docs/getting-started.md'))).toContain('sleep 6 && node app.mjs cy');
});

test("the README's commands work in that clone", { timeout: 400_000 }, async () => {
  await server.client.flushall();
  writeFileSync(join(clone, 'old.csv'), 'user_id\nann\n');
  writeFileSync(join(clone, 'new.csv'), 'user_id\nbob\n');
  // That one would run this test again.
  const steps = [...stepsOf('README.md')].filter(({ line }) => !line.startsWith('npm test'));
  expect(await follow(steps)).toContainEqual(expect.stringMatching(/^npm start/));
});
