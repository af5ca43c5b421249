import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../../../scripts/servers/index.js';
import { run } from '../../support/process.js';

/** Between them they have every field of a config file. The app refuses a field that it does not know. */
export const CONFIGS = ['with-cache', 'with-own-redis'];

const KEPT_TYPES = /^AWS::(ElastiCache::|StepFunctions::StateMachine$)/;
/** CloudFormation replaces a resource when one of these changes, as it does for a new logical id. */
const PHYSICAL_NAMES = ['ReplicationGroupId', 'UserId', 'UserName', 'UserGroupId', 'StateMachineName'];

/** They save time, and change no name. */
const SHORTCUTS = {
  'aws:cdk:disable-asset-staging': true,
  'aws:cdk:disable-stack-trace': true,
  '@aws-cdk/core:validateAgainstDefaultRules': false,
};

export interface Resource {
  Type: string;
  Properties: Record<string, unknown>;
}

/** Runs the app as `cdk synth` does, on one of the configs with `changes` to its fields. */
export async function resourcesOf(
  root: string,
  name: string,
  changes = {},
): Promise<Record<string, Resource>> {
  const { app, context } = JSON.parse(readFileSync(join(root, 'cdk.json'), 'utf8'));
  const fields = JSON.parse(
    readFileSync(new URL(`../fixtures/${name}.config.json`, import.meta.url), 'utf8'),
  );
  const output = temporaryFolder();
  const config = join(output, 'config.json');
  writeFileSync(config, JSON.stringify({ ...fields, ...changes }));
  const env = {
    CDK_OUTDIR: output,
    CDK_CONTEXT_JSON: JSON.stringify({ ...context, ...SHORTCUTS, config }),
  };
  const { exitCode, stderr } = await run('sh', ['-c', app], { cwd: root, env });
  if (exitCode !== 0) throw new Error(`The app refuses ${name}.config.json:\n${stderr}`);
  return JSON.parse(readFileSync(join(output, 'Cohorts.template.json'), 'utf8')).Resources;
}

/** The logical ids and the names of the cache, its users and the state machines. */
export async function deploymentNames(root: string): Promise<string[]> {
  const ofConfigs = CONFIGS.map(async (config) =>
    Object.entries(await resourcesOf(root, config))
      .filter(([, { Type }]) => KEPT_TYPES.test(Type))
      .flatMap(([id, { Type, Properties }]) => [
        `${config}: ${id} is an ${Type}`,
        ...PHYSICAL_NAMES.filter((name) => name in Properties).map(
          (name) => `${config}: ${id} has the ${name} ${JSON.stringify(Properties[name])}`,
        ),
      ]),
  );
  return (await Promise.all(ofConfigs)).flat();
}
