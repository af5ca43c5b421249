import { cpSync, mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';

const SERVER = 'echo "Redis server v=7.2.0"';
const OLD_SERVER = 'echo "Redis server v=6.0.16"';

/** A stand-in for a package manager, which puts a server program in a folder. */
const installs = (folder, name, script) =>
  `/bin/mkdir -p ${folder}; printf '#!/bin/sh\\n%s' '${script}' > ${folder}/${name}; /bin/chmod +x ${folder}/${name}`;

/** A copy of the setup scripts, on a machine whose PATH holds only these shell scripts. */
function machine(programs: Record<string, string>) {
  const cwd = temporaryFolder();
  for (const path of ['scripts', 'package.json'])
    cpSync(join(checkout, path), join(cwd, path), { recursive: true });
  symlinkSync(join(checkout, 'node_modules'), join(cwd, 'node_modules'));
  mkdirSync(join(cwd, 'bin'));
  const all = { sudo: '"$@"', npm: '/bin/mkdir -p dist', ...programs };
  for (const [name, script] of Object.entries(all)) {
    writeFileSync(join(cwd, 'bin', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const setUp = (script = 'start', env = {}) =>
    run(process.execPath, ['--import', 'tsx', 'scripts/setup/main.ts', script], {
      cwd,
      env: { PATH: join(cwd, 'bin'), ...env },
    });
  return { cwd, setUp };
}

test('uses a server on the PATH, and builds only after a change', async () => {
  const { cwd, setUp } = machine({ 'redis-server': SERVER, brew: 'exit 1' });
  mkdirSync(join(cwd, 'lib'));
  writeFileSync(join(cwd, 'lib/file.ts'), '');
  expect(await setUp()).toMatchObject({ exitCode: 0, stderr: 'Building\n' });
  expect(await setUp()).toMatchObject({ exitCode: 0, stderr: '' });
  // npm runs this for each `npm link`.
  expect(await setUp('prepare')).toMatchObject({ exitCode: 0, stderr: '' });
  rmSync(join(cwd, 'lib/file.ts'));
  expect(await setUp()).toMatchObject({ exitCode: 0, stderr: 'Building\n' });
});

test('takes from apt only the package that has no service, and runs its server through a link', async () => {
  const { cwd, setUp } = machine({
    'apt-get': `echo "$*" >> asked; ${installs('bin', 'redis-check-rdb', SERVER)}`,
  });
  expect(await setUp()).toMatchObject({ exitCode: 0 });
  expect(readFileSync(join(cwd, 'asked'), 'utf8')).toBe('update\ninstall -y redis-tools\n');
  expect(readlinkSync(join(cwd, '.tools/redis-tools/bin/redis-server'))).toBe(
    join(cwd, 'bin/redis-check-rdb'),
  );
});

test('says what it installs, and moves on from a version that is too old', async () => {
  const { setUp } = machine({
    'apt-get': installs('bin', 'redis-check-rdb', OLD_SERVER),
    micromamba: installs('.tools/valkey-server/bin', 'valkey-server', 'echo "Valkey server v=9.1.0"'),
  });
  const { exitCode, stderr } = await setUp();
  expect(stderr).toMatch(/Installing it with: .*apt-get install.*\n.*Installing it with: micromamba create/);
  expect(exitCode).toBe(0);
});

test.each([
  ['a package manager fails', { brew: 'exit 1' }, /\n {2}brew install valkey\n$/],
  ['there is no package manager', {}, /\n {2}micromamba create .* valkey-server\n$/],
])('ends with the line to run when %s', async (_case, programs, line) => {
  expect(await machine(programs).setUp()).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(line) });
});

test('the tests may go on without moto, except in CI', async () => {
  const { setUp } = machine({
    'redis-server': SERVER,
    'valkey-server': 'echo "Valkey server v=9.1.0"',
    openssl: '',
  });
  expect(await setUp('test', { CI: undefined })).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining('are skipped'),
  });
  expect(await setUp('test', { CI: 'true' })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^moto/),
  });
});

test("in CI, Valkey's redis-server does not pass for Redis", async () => {
  const valkey = 'echo "Valkey server v=9.1.0"';
  const { setUp } = machine({ 'redis-server': valkey, 'valkey-server': valkey, openssl: '' });
  expect(await setUp('test', { CI: undefined })).toMatchObject({ exitCode: 0 });
  expect(await setUp('test', { CI: 'true' })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Redis 7 or later could not be installed'),
  });
});
