import { defineConfig } from 'vitest/config';

/** Only `npm run test:full` runs these: fresh installs, an emulated AWS, and the longest sweeps of faults. */
const SLOW = [
  'test/computed/{commands,deployed}.test.ts',
  'test/package/{install,walkthrough}.test.ts',
  'test/cdk/package.test.ts',
  'test/remote/{moto,stack}.test.ts',
  'test/scripts/servers/*.test.ts',
  'test/faults/{steps,crowd,resharding}.test.ts',
  'test/amplitude/kills.test.ts',
  'test/console/demo.test.ts',
  'test/docs/recipes.test.ts',
];
/** It replaces a module, so it cannot share its imports with other files. */
const MOCKING = 'test/faults/shares.test.ts';

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: [MOCKING, ...(process.env.FULL_TESTS ? [] : SLOW)],
          // Loading the product anew for each file would take minutes.
          isolate: false,
        },
      },
      { extends: true, test: { name: 'isolated', include: [MOCKING] } },
    ],
    // Each file runs servers of its own, and spends some of its time waiting for them.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // By default the AWS SDK and the CDK command try the metadata address, telemetry and AWS itself.
    globalSetup: ['test/support/aws-endpoint.ts', 'test/support/state-folder.ts'],
    setupFiles: ['test/support/after-file.ts'],
    env: {
      // Most tests are about Redis alone, and some empty it. Those of the vault turn it on.
      COHORT_SYNC_VAULT: 'false',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      // A test's file is whole when it is read.
      COHORT_SYNC_FILE_SETTLE: '0',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
    },
  },
});
