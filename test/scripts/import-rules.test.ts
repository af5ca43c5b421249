import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';

/** Lints these files under the project's rules, and returns those that break `rule`. */
async function offenders(rule: string, files: Record<string, string>) {
  const cwd = temporaryFolder();
  cpSync(join(checkout, '.oxlintrc.json'), join(cwd, '.oxlintrc.json'));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const { stdout } = await run(join(checkout, 'node_modules/.bin/oxlint'), ['--format', 'json'], { cwd });
  const findings = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes(rule));
  return new Set(findings.map(({ filename }) => filename));
}

test.each([
  ['lib/contract/a.ts', 'lib/blocks/b.js', false],
  ['lib/blocks/a.ts', 'lib/contract/b.js', true],
  ['lib/store/a.ts', 'lib/engine/b.js', false],
  ['lib/store/a.ts', 'lib/index.js', false],
  ['lib/store/nested/a.ts', 'lib/store/b.js', true],
  ['lib/store/nested/a.ts', 'lib/blocks/b.js', true],
  ['lib/store/nested/a.ts', 'lib/pins/b.js', false],
  ['lib/core/a.ts', 'lib/pins/b.js', false],
  ['lib/pins/a.ts', 'lib/engine/b.js', false],
  ['lib/engine/a.ts', 'lib/pins/b.js', true],
  ['lib/core/a.ts', 'lib/store/b.js', false],
  ['lib/core/a.ts', 'lib/redis/b.js', false],
  ['lib/engine/a.ts', 'lib/amplitude/b.js', false],
  ['lib/pins/a.ts', 'lib/amplitude/b.js', false],
  ['lib/unlisted/a.ts', 'lib/store/b.js', false],
  ['functions/a.ts', 'lib/engine/b.js', true],
  ['functions/a.ts', 'lib/surfaces/local/b.js', false],
  ['lib/surfaces/local/a.ts', 'functions/b.js', true],
  ['lib/surfaces/cli/a.ts', 'lib/surfaces/remote/b.js', true],
  ['lib/surfaces/cli/a.ts', 'lib/surfaces/cdk/b.js', false],
  ['lib/surfaces/cli/a.ts', 'aws-cdk-lib/aws-lambda', false],
  ['lib/engine/a.ts', 'constructs', false],
  ['lib/surfaces/cdk/a.ts', 'aws-cdk-lib', true],
  ['lib/surfaces/cdk/a.ts', 'lib/store/b.js', false],
  ['lib/surfaces/cdk/compute/a.ts', 'lib/surfaces/cdk/cache/b.js', true],
  ['lib/surfaces/cdk/compute/a.ts', 'lib/redis/b.js', false],
  ['lib/index.ts', 'lib/surfaces/reader/b.js', true],
  ['lib/index.ts', 'lib/store/b.js', false],
  ['scripts/a.ts', 'test/support/b.js', false],
])('%s may import %s: %s', async (file, target, allowed) => {
  const path = relative(dirname(file), target).replace(/^(?!\.)/, './');
  const text = `export type { B } from '${target.endsWith('.js') ? path : target}';`;
  expect((await offenders('no-restricted-imports', { [file]: text })).has(file)).toBe(!allowed);
});

test('a cycle within a folder is refused', async () => {
  const files = {
    'lib/store/a.ts': "import { b } from './b.js'; export const a = () => b;",
    'lib/store/b.ts': "import { a } from './a.js'; export const b = () => a;",
  };
  expect(await offenders('no-cycle', files)).toEqual(new Set(Object.keys(files)));
});
