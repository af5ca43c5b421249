import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import {
  CreateStateMachineCommand,
  DeleteStateMachineCommand,
  DescribeStateMachineCommand,
  SFNClient,
} from '@aws-sdk/client-sfn';
import { checkout } from '../../scripts/programs.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { HOST, reservePorts } from '../../scripts/servers/ports.js';
import { startMoto } from '../support/moto.js';
import { run, start } from '../support/process.js';

/** Lambda's Invoke, for the built bundles. One process serves all, with the environments merged. */
const RUNTIME = `
  import { createServer } from 'node:http';
  import { json } from 'node:stream/consumers';
  const bundles = JSON.parse(process.argv[2]);
  createServer(async (request, response) => {
    const name = decodeURIComponent(request.url.split('/')[3]).split(':').at(-1);
    const { handler } = await import('./' + bundles[name] + '/index.mjs');
    const context = { awsRequestId: 'request', getRemainingTimeInMillis: () => 900000 };
    const output = await handler(await json(request), context).catch((error) => {
      response.setHeader('x-amz-function-error', 'Unhandled');
      return { errorType: error.name, errorMessage: error.message, trace: error.stack.split('\\n') };
    });
    const body = JSON.stringify(output ?? null);
    response.statusCode = Buffer.byteLength(body) > 6e6 ? 413 : 200;
    response.end(body);
  }).listen(process.argv[3], '${HOST}', () => console.log('Listening'));
`;

/** A loopback server. `answer` gets the operation's name, the body, the request and the body's bytes. */
export async function serve(answer) {
  const respond = async (request, response) => {
    const operation = request.headers['x-amz-target']?.split('.').at(-1);
    const bytes = await buffer(request);
    const { status = 200, body, headers } = await answer(operation, String(bytes), request, bytes);
    response
      .writeHead(status, headers)
      .end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  };
  const server = createServer((request, response) => void respond(request, response));
  await once(server.listen(0, HOST), 'listening');
  return { url: `http://${HOST}:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}

/** moto, with what it lacks to run a deployment: functions without Docker, and more than one execution. */
export async function startAws() {
  const [lambdas, noDocker] = [await reservePorts(), await reservePorts()];
  const moto = await startMoto({
    MOTO_PORT: String(lambdas.port),
    MOTO_IAM_LOAD_MANAGED_POLICIES: 'true',
    DOCKER_HOST: `tcp://${HOST}:${noDocker.port}`,
  });
  const client = { endpoint: moto.url, forcePathStyle: true };
  const sfn = new SFNClient(client);
  const machines = new Map();
  const inputs = [];
  let runtime;

  const createMachines = async () => {
    for (const { name, definition, roleArn } of machines.values()) {
      await sfn.send(new CreateStateMachineCommand({ name, definition, roleArn }));
    }
  };

  // moto cannot start an execution while it knows of another, so each start gets new state machines.
  const front = await serve(async (operation, body, { headers }) => {
    if (operation === 'StartExecution') {
      inputs.push(JSON.parse(body).input);
      for (const stateMachineArn of machines.keys())
        await sfn.send(new DeleteStateMachineCommand({ stateMachineArn }));
      await createMachines();
    }
    const kept = ['authorization', 'content-type', 'x-amz-target'].map((name) => [name, headers[name]]);
    const reply = await fetch(moto.url, { method: 'POST', headers: kept, body });
    return { status: reply.status, body: await reply.text() };
  });

  return {
    client,
    /** Of every execution that has been started. */
    inputs,
    stepFunctions: new SFNClient({ endpoint: front.url }),
    /** For the command. */
    env: {
      AWS_ENDPOINT_URL: moto.url,
      AWS_ENDPOINT_URL_SFN: front.url,
      AWS_ENDPOINT_URL_LAMBDA: `http://${HOST}:${lambdas.port}`,
    },

    async cdk(cwd, ...args) {
      const env = { AWS_ENDPOINT_URL: moto.url, CDK_S3_FORCE_PATH_STYLE: '1' };
      const result = await run(join(checkout, 'node_modules/.bin/cdk'), [...args, '--no-notices'], {
        cwd,
        env,
      });
      if (result.exitCode !== 0) throw new Error(result.stdout + result.stderr);
    },

    /** Starts the deployed functions, and has moto interpret these state machines. */
    async bringToLife(stateMachineArns, env) {
      for (const stateMachineArn of stateMachineArns) {
        machines.set(stateMachineArn, await sfn.send(new DescribeStateMachineCommand({ stateMachineArn })));
      }
      await fetch(`${moto.url}/moto-api/config`, {
        method: 'POST',
        body: JSON.stringify({ stepfunctions: { execute_state_machine: true } }),
      });
      await createMachines();

      const { Functions } = await new LambdaClient(client).send(new ListFunctionsCommand());
      const bundles = Functions.map((each) => [
        each.FunctionName,
        each.Description.split(' ')[1].toLowerCase(),
      ]);
      // Far from any node_modules, as on Lambda.
      const cwd = temporaryFolder();
      cpSync(join(checkout, 'dist/lambda'), cwd, { recursive: true });
      writeFileSync(join(cwd, 'runtime.mjs'), RUNTIME);
      runtime = start(
        process.execPath,
        ['runtime.mjs', JSON.stringify(Object.fromEntries(bundles)), String(lambdas.port)],
        {
          cwd,
          env: Object.assign(
            { AWS_ENDPOINT_URL: moto.url },
            env,
            ...Functions.map((each) => each.Environment.Variables),
          ),
        },
      );
      await runtime.printed(/Listening/);
      return runtime;
    },

    async stop() {
      runtime?.child.kill();
      front.stop();
      await moto.stop();
      for (const ports of [lambdas, noDocker]) ports.release();
    },
  };
}
