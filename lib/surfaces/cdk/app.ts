// What `cdk deploy` runs in this repository. `--context config=<path>` names another config file.
import { dirname } from 'node:path';
import { App, CfnOutput } from 'aws-cdk-lib';
import { OUTPUTS } from '../../contract/deployment.js';
import { CohortSyncError } from '../../contract/errors.js';
import { readConfig } from './config/config.js';
import { ConfiguredStack } from './config/configured-stack.js';

try {
  const app = new App();
  const path: string = app.node.getContext('config');
  const stack = new ConfiguredStack(app, readConfig(path), dirname(path));
  const { location } = stack.cohortSync.allowSource({ source: 'examples/smoke.txt' });
  new CfnOutput(stack, 'SmokeSource', { value: location, description: OUTPUTS.smokeSource });
} catch (error) {
  if (!(error instanceof CohortSyncError)) throw error;
  console.error(`error: ${error.message}`);
  process.exit(1);
}
