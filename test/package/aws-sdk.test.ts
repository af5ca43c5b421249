// The AWS SDK drops Node 20, so an application must get the copy that was built in, and no other.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { serve } from '../remote/deployment.js';
import { run } from '../support/process.js';

const APP = `
  import { iamLogin } from './dist/lib/login/iam.js';
  import { revealSecret } from './dist/lib/sources/secrets.js';
  console.log((await iamLogin('cache', 'reader', 'us-east-1').credentials()).password);
  console.log(await revealSecret('secretsmanager:key', AbortSignal.timeout(60_000)));
`;

test('with only its own dependencies, the package signs a login and reads a secret', async () => {
  const { packages } = JSON.parse(readFileSync(join(checkout, 'package-lock.json'), 'utf8'));
  const installed = Object.keys(packages).filter((path) => path && !packages[path].dev);
  expect(installed.filter((path) => /@aws-sdk|@smithy/.test(path))).toEqual([]);

  const cwd = temporaryFolder();
  for (const path of ['package.json', 'dist/lib', 'node_modules/zod'])
    cpSync(join(checkout, path), join(cwd, path), { recursive: true });
  const secrets = await serve(() => ({ body: { SecretString: 'hunter2' } }));
  onTestFinished(secrets.stop);
  const env = { AWS_ENDPOINT_URL: secrets.url };
  expect(await run(process.execPath, ['--input-type=module', '--eval', APP], { cwd, env })).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/^cache\/\?.*X-Amz-Signature=\w+.*\nhunter2\n$/),
  });
});
