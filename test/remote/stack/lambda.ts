// Runs each bundle on Node 24 under AWS's runtime client, in processes that are frozen between invocations.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { findLambdaNode, findRuntimeClient } from '../../../scripts/programs.js';
import { temporaryFolder } from '../../../scripts/servers/index.js';
import { afterExit } from '../../../scripts/servers/leftovers.js';
import { serve } from '../deployment.js';
import { arn, REGION } from './template.js';

const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;
const node = findLambdaNode();
const client = findRuntimeClient();
export const skipWithoutRuntime = !(node && client) && !process.env.CI;

const failure = (errorType, errorMessage) => ({
  failed: true,
  body: JSON.stringify({ errorType, errorMessage }),
});

/** One execution environment. It takes one invocation at a time. */
async function startSandbox({ ref: name, folder, Handler, Timeout, MemorySize }, variables, log) {
  let asked = Promise.withResolvers();
  let outcome;
  const api = await serve((_operation, body, { url }) => {
    if (url.endsWith('/next')) return new Promise(asked.resolve);
    outcome = { failed: url.endsWith('/error'), body };
    return { status: 202, body: {} };
  });
  const child = spawn(node, [join(client, 'index.mjs'), Handler], {
    cwd: folder,
    env: {
      ...variables,
      TZ: ':UTC',
      _HANDLER: Handler,
      LAMBDA_TASK_ROOT: folder,
      AWS_LAMBDA_RUNTIME_API: new URL(api.url).host,
      AWS_LAMBDA_FUNCTION_NAME: name,
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      AWS_LAMBDA_LOG_GROUP_NAME: 'functions',
      AWS_LAMBDA_LOG_STREAM_NAME: name,
      AWS_REGION: REGION,
      AWS_EC2_METADATA_DISABLED: 'true',
      // The services tell the functions apart by this.
      AWS_ACCESS_KEY_ID: name,
      AWS_SECRET_ACCESS_KEY: process.env.AWS_SECRET_ACCESS_KEY,
    },
  });
  child.once('exit', afterExit('/bin/sh', '-c', `kill -KILL ${child.pid}`));
  for (const output of [child.stdout, child.stderr]) output.setEncoding('utf8').on('data', log);
  const ended = once(child, 'exit').then(api.stop);
  const stop = () => child.kill('SIGKILL');

  async function invoke(payload) {
    const answer = await Promise.race([asked.promise, ended]);
    if (!answer) return outcome ?? failure('Runtime.ExitError', 'It ended as it started.');
    asked = Promise.withResolvers();
    outcome = undefined;
    const timer = setTimeout(() => {
      outcome = failure('Sandbox.Timedout', 'It ran out of time.');
      stop();
    }, Timeout * 1000);
    child.kill('SIGCONT');
    const headers = {
      'content-type': 'application/json',
      'lambda-runtime-aws-request-id': crypto.randomUUID(),
      'lambda-runtime-deadline-ms': Date.now() + Timeout * 1000,
      'lambda-runtime-invoked-function-arn': arn('lambda', `function:${name}`),
    };
    answer({ headers, body: payload });
    // Lambda freezes a process as soon as it asks for more work.
    await Promise.race([asked.promise, ended]);
    child.kill('SIGSTOP');
    clearTimeout(timer);
    return outcome ?? failure('Runtime.ExitError', 'It ended without an answer.');
  }
  return { invoke, stop, isAlive: () => child.exitCode === null && child.signalCode === null };
}

/** `environmentOf` makes a function's own variables point at the stand-ins. */
export function startFunctions(template, environmentOf) {
  const functions = new Map(
    template.all('Lambda::Function').map((each) => [each.ref, { ...each, idle: [] }]),
  );
  const sandboxes = [];
  const logs = [];

  async function sandboxOf(lambda) {
    if (lambda.idle.length > 0) return lambda.idle.pop();
    if (lambda.Runtime !== 'nodejs24.x') throw new Error(`${lambda.ref} runs on ${lambda.Runtime}`);
    if (!lambda.folder) {
      // Far from any node_modules.
      lambda.folder = temporaryFolder();
      cpSync(lambda.asset, lambda.folder, { recursive: true });
    }
    const sandbox = await startSandbox(lambda, environmentOf(lambda.Environment.Variables), (text) =>
      logs.push(text),
    );
    sandboxes.push(sandbox);
    return sandbox;
  }

  return {
    logs,
    /** By name or ARN. The payload and the body of the outcome are JSON. */
    async invoke(name, payload) {
      if (Buffer.byteLength(payload) > MAX_PAYLOAD_BYTES) return failure('RequestTooLarge', 'Over 6 MiB');
      const lambda = functions.get(name.split(':').at(-1));
      const sandbox = await sandboxOf(lambda);
      const outcome = await sandbox.invoke(payload);
      if (sandbox.isAlive()) lambda.idle.push(sandbox);
      return Buffer.byteLength(outcome.body) > MAX_PAYLOAD_BYTES
        ? failure('ResponseTooLarge', 'Over 6 MiB')
        : outcome;
    },
    stop() {
      for (const sandbox of sandboxes) sandbox.stop();
    },
  };
}
