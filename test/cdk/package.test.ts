import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';

const APP = `
  import { App, Stack } from 'aws-cdk-lib';
  import { CohortSync } from 'cohort-sync/cdk';
  const app = new App({ outdir: 'out' });
  new CohortSync(new Stack(app, 'Mine'), 'Sync').addCohort('beta', { source: 's3://exports/beta/' });
  app.synth();
`;

test('an app outside the checkout installs the packed package and synthesises', {
  timeout: 400_000,
}, async () => {
  const [built, project] = [temporaryFolder(), temporaryFolder()];
  // Without its scripts, so that packing does not build again.
  const manifest = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
  writeFileSync(join(built, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  cpSync(join(checkout, 'dist'), join(built, 'dist'), { recursive: true });
  const tarball = join(built, (await run('npm', ['pack', '--silent'], { cwd: built })).stdout.trim());

  writeFileSync(join(project, 'package.json'), '{}');
  writeFileSync(join(project, 'app.mjs'), APP);
  const install = await run('npm', ['install', '--prefer-offline', '--no-audit', tarball], { cwd: project });
  expect(install).toMatchObject({ exitCode: 0 });
  for (const peer of Object.keys(manifest.peerDependencies)) {
    symlinkSync(join(checkout, 'node_modules', peer), join(project, 'node_modules', peer));
  }

  expect(await run(process.execPath, ['app.mjs'], { cwd: project })).toMatchObject({ exitCode: 0 });
  const { files } = JSON.parse(readFileSync(join(project, 'out/Mine.assets.json'), 'utf8'));
  expect(Object.values(files).filter(({ source }) => source.packaging === 'zip')).toHaveLength(11);
});
