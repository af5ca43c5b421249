// Runs a request as AWS does: the built bundles, with a process for each invocation.
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Request } from '../../lib/contract/request.js';
import { lambdaOf, type TaskName } from '../../lib/contract/steps.js';
import { execute } from '../../lib/surfaces/local/execution.js';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { runNode } from '../refresh/measure.js';

const LAMBDA_PROCESS = fileURLToPath(new URL('./lambda-process.js', import.meta.url));

export interface Invoked {
  readonly task: TaskName;
  readonly seconds: number;
  readonly peakBytes: number;
}

/** The functions take their settings from this process's environment. */
export async function runOnLambdas(request: Request): Promise<Invoked[]> {
  const folder = temporaryFolder();
  const invoked: Invoked[] = [];
  await execute({ id: randomUUID(), request, startedAt: Date.now() }, async (task, payload) => {
    const replyFile = join(folder, randomUUID());
    const run = await runNode(
      [LAMBDA_PROCESS, lambdaOf(task).toLowerCase(), JSON.stringify(payload), replyFile],
      'normal',
    );
    invoked.push({ task, ...run });
    const { output, error } = JSON.parse(await readFile(replyFile, 'utf8'));
    if (error) throw Object.assign(new Error(), error);
    return output;
  });
  return invoked;
}
