import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { readConfig } from '../../lib/surfaces/cdk/config/config.js';
import { ConfiguredStack } from '../../lib/surfaces/cdk/config/configured-stack.js';
import { CohortSync } from '../../lib/surfaces/cdk/index.js';
import { checkout, findMotoFolder } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { run } from '../support/process.js';

const { context } = JSON.parse(readFileSync(join(checkout, 'cdk.json'), 'utf8'));

/** An app with the repository's context, which leaves its assets where they are. */
export function newApp(more = {}) {
  return new App({
    outdir: temporaryFolder(),
    analyticsReporting: false,
    stackTraces: false,
    context: { ...context, 'aws:cdk:disable-asset-staging': true, ...more },
  });
}

export function newStack(app = newApp()) {
  return new Stack(app, 'Test');
}

export function configFile(config) {
  const path = join(temporaryFolder(), 'config.json');
  writeFileSync(path, JSON.stringify({ cohorts: [], ...config }));
  return path;
}

export function configuredStack(config, app = newApp()) {
  return new ConfiguredStack(app, readConfig(configFile(config)), '.');
}

/** A template's value as text, with `<logical id>` or `<logical id.attribute>` for each reference. */
export function text(value) {
  if (typeof value === 'string') return value;
  if (value['Fn::Join']) return value['Fn::Join'][1].map(text).join(value['Fn::Join'][0]);
  return `<${[value.Ref ?? value['Fn::GetAtt'] ?? value['Fn::Sub']].flat().join('.')}>`;
}

/** The properties of each resource of a type whose logical id matches. */
export function propertiesOf(template, type, id = /./) {
  return Object.entries(template.findResources(type)).flatMap(([key, { Properties }]) =>
    id.test(key) ? [Properties] : [],
  );
}

/** What a schedule gives the execution or the function that it starts. */
export function inputOf({ Target }) {
  const input = JSON.parse(text(Target.Input));
  return text(Target.Arn).endsWith(':sfn:startExecution') ? JSON.parse(input.Input) : input;
}

/** The refresh's definition as a deployment has it. */
export function deployedDefinition() {
  const stack = newStack();
  new CohortSync(stack, 'Sync', { redis: { url: 'redis://host' } });
  const [{ DefinitionString }] = propertiesOf(
    Template.fromStack(stack),
    'AWS::StepFunctions::StateMachine',
    /Refresh/,
  );
  return JSON.parse(text(DefinitionString));
}

/** The rule by which a task state retries an error. */
export function retryOf(state, error) {
  return state.Retry.find(({ ErrorEquals }) => ErrorEquals.includes(error));
}

/** What one function's role allows, as `action resource`. */
export function permissionsOf(template, name) {
  return propertiesOf(template, 'AWS::IAM::Policy', new RegExp(`${name}.*DefaultPolicy`))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
    .filter(({ Effect }) => Effect === 'Allow')
    .flatMap(({ Action, Resource }) =>
      [Action].flat().flatMap((action) => [Resource].flat().map((resource) => `${action} ${text(resource)}`)),
    );
}

/** Runs the Python that moto was installed with, which also has cfn-lint and botocore. */
export function python(code, ...args) {
  return run(join(findMotoFolder(), 'python'), ['-c', code, ...args]);
}

export function cfnLint(...templates) {
  // The launcher of conda-forge's package does not always work.
  return python(
    'import sys; from cfnlint.runner import main; sys.exit(main())',
    '--non-zero-exit-code',
    'error',
    '--template',
    ...templates,
  );
}
