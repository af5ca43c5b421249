import { setTimeout as sleep } from 'node:timers/promises';
import {
  DescribeExecutionCommand,
  type DescribeExecutionOutput,
  ExecutionAlreadyExists,
  ExecutionDoesNotExist,
  type ExecutionListItem,
  type ExecutionStatus,
  ListExecutionsCommand,
  RedriveExecutionCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { inBatches } from '../../contract/batches.js';
import { CohortSyncError, quoted, toError } from '../../contract/errors.js';
import { type Failure, failureOf, parseJson, type Subject, subjectOf } from '../../contract/execution.js';
import { executionName, isNamedAfter } from '../../contract/execution-names.js';
import type { Request } from '../../contract/request.js';
import { type Result, resultSchema } from '../../contract/result.js';
import { CLIENT_CONFIG, explainAwsError, remoteError } from './aws.js';

const FIRST_POLL_MS = 250;
const LONGEST_POLL_MS = 2000;
/** How many polls a new execution may take to become visible. */
const MAX_UNSEEN = 10;
const PAGE_SIZE = 1000;
const MAX_PAGES = 10;
/** Executions whose names do not say their cohort. An account may describe 250 at once, and then ten a second. */
const MAX_UNNAMED = 100;
const DESCRIBED_AT_ONCE = 10;
/** What the alarm on failed refreshes counts. */
const FAILURES = ['FAILED', 'TIMED_OUT'] as const;

const CONSOLES: Readonly<Record<string, string>> = {
  'aws-cn': 'console.amazonaws.cn',
  'aws-us-gov': 'console.amazonaws-us-gov.com',
};

export interface Execution extends Subject {
  readonly arn: string;
  readonly name: string;
  readonly link: string;
  readonly status: string;
  readonly startedAt: string;
  readonly redrives: number;
  readonly result?: Result | undefined;
  readonly failure?: Failure | undefined;
}

export interface ExecutionFilter {
  readonly cohort?: string | undefined;
  readonly failed?: boolean | undefined;
  readonly limit: number;
}

export interface ExecutionList {
  readonly executions: Execution[];
  /** How many of the newest were searched in full, if older ones may have been missed. */
  readonly gaveUpAfter?: number | undefined;
}

/** The executions of a deployment's state machine. */
export class Executions {
  readonly #client = new SFNClient(CLIENT_CONFIG);
  readonly stateMachineArn: string;
  readonly #options: { abortSignal: AbortSignal | undefined };

  constructor(stateMachineArn: string, signal: AbortSignal | undefined) {
    this.stateMachineArn = stateMachineArn;
    this.#options = { abortSignal: signal };
  }

  /** With the `id` of an earlier start of the same request, it gives that execution. */
  async start(request: Request, id?: string): Promise<Execution> {
    // With a name of our own, a start that the SDK repeats is still one execution.
    const start = {
      stateMachineArn: this.stateMachineArn,
      name: executionName(request, id),
      input: JSON.stringify(request),
    };
    const started = await this.#client
      .send(new StartExecutionCommand(start), this.#options)
      .catch((error: unknown) => {
        if (!(error instanceof ExecutionAlreadyExists)) return this.#explain('start an execution')(error);
        return { executionArn: this.#executionArns + start.name, startDate: new Date() };
      });
    return executionOf({ ...start, ...started, status: 'RUNNING' });
  }

  async redrive(nameOrArn: string): Promise<Execution> {
    const ours = this.#executionArns;
    const executionArn = nameOrArn.startsWith('arn:') ? nameOrArn : ours + nameOrArn;
    const before = executionArn.startsWith(ours) ? await this.#describe(executionArn) : undefined;
    if (!before) {
      throw new CohortSyncError(
        'InvalidRequest',
        `The deployment has no execution ${quoted(nameOrArn)}. Run runs to list them.`,
      );
    }
    await this.#client
      .send(new RedriveExecutionCommand({ executionArn }), this.#options)
      .catch(this.#explain(`redrive ${before.name}`));
    return { ...before, status: 'RUNNING', redrives: before.redrives + 1, failure: undefined };
  }

  /** Waits for the end, and throws what the execution failed with. Giving up leaves it running. */
  async resultOf(execution: Execution, whileRunning: () => Promise<void>): Promise<Result> {
    const { result, failure } = await this.#untilEnded(execution, whileRunning).catch((error: unknown) => {
      const { abortSignal: signal } = this.#options;
      throw new CohortSyncError(
        signal?.aborted ? 'Interrupted' : 'DeploymentFailed',
        `${toError(signal?.reason ?? error).message} The execution ${execution.name} was not stopped: ` +
          'see how it ends with runs, or stop it in the AWS console.',
        { cause: error },
      );
    });
    if (result) return result;
    throw remoteError(failure ?? { name: 'FormatTooNew', message: 'Its result is unknown here. Upgrade.' });
  }

  async list({ cohort, failed, limit }: ExecutionFilter): Promise<ExecutionList> {
    const isWanted = ({ name = '' }: ExecutionListItem): boolean | undefined =>
      cohort === undefined || isNamedAfter(cohort, name);
    const lists = await Promise.all(
      (failed ? FAILURES : [undefined]).map((status) =>
        this.#listUntil(
          status,
          cohort === undefined ? limit : PAGE_SIZE,
          (items) => items.filter(isWanted).length >= limit,
        ),
      ),
    );
    const listed = lists.flatMap(({ items }) => items);
    if (failed) listed.sort((a, b) => Number(b.startDate) - Number(a.startDate));

    const firstSkipped = listed.filter((item) => isWanted(item) === undefined)[MAX_UNNAMED];
    const searched = firstSkipped ? listed.indexOf(firstSkipped) : listed.length;
    const candidates = listed.filter((item, at) => isWanted(item) ?? at < searched);
    const executions: Execution[] = [];
    for (const batch of inBatches(candidates, DESCRIBED_AT_ONCE)) {
      if (executions.length >= limit) break;
      for (const found of await Promise.all(batch.map(({ executionArn }) => this.#describe(executionArn!)))) {
        if (found && (cohort === undefined || found.cohort === cohort)) executions.push(found);
      }
    }
    const last = executions[limit - 1];
    const isComplete = last
      ? listed.findIndex(({ executionArn }) => executionArn === last.arn) < searched
      : !firstSkipped && lists.every(({ isWhole }) => isWhole);
    return { executions: executions.slice(0, limit), gaveUpAfter: isComplete ? undefined : searched };
  }

  /** Newest first. */
  async #listUntil(
    statusFilter: ExecutionStatus | undefined,
    maxResults: number,
    isEnough: (items: readonly ExecutionListItem[]) => boolean,
  ): Promise<{ items: ExecutionListItem[]; isWhole: boolean }> {
    const items: ExecutionListItem[] = [];
    const query = { stateMachineArn: this.stateMachineArn, statusFilter, maxResults };
    let nextToken: string | undefined;
    for (let pages = 1; ; pages++) {
      const page = await this.#client
        .send(new ListExecutionsCommand({ ...query, nextToken }), this.#options)
        .catch(this.#explain('list executions'));
      items.push(...(page.executions ?? []));
      nextToken = page.nextToken;
      if (!nextToken || pages === MAX_PAGES || isEnough(items)) return { items, isWhole: !nextToken };
    }
  }

  /** What the ARN of each starts with. */
  get #executionArns(): string {
    return `${this.stateMachineArn.replace(':stateMachine:', ':execution:')}:`;
  }

  async #untilEnded({ arn, redrives }: Execution, whileRunning: () => Promise<void>): Promise<Execution> {
    for (let pause = FIRST_POLL_MS, unseen = 0; ; pause = Math.min(pause * 1.5, LONGEST_POLL_MS)) {
      await sleep(pause, undefined, { signal: this.#options.abortSignal });
      // Descriptions lag: a new execution may be missing, and a redriven one still failed.
      const now = await this.#describe(arn);
      if (!now || now.redrives < redrives) {
        if (++unseen >= MAX_UNSEEN) throw new Error('Step Functions does not show that it has started.');
      } else if (now.status === 'RUNNING') await whileRunning();
      else return now;
    }
  }

  #describe(executionArn: string): Promise<Execution | undefined> {
    return this.#client
      .send(new DescribeExecutionCommand({ executionArn }), this.#options)
      .then(executionOf, (error: unknown) =>
        error instanceof ExecutionDoesNotExist ? undefined : this.#explain('read an execution')(error),
      );
  }

  #explain(what: string): (thrown: unknown) => never {
    return explainAwsError(what, this.#options.abortSignal);
  }
}

function executionOf(described: DescribeExecutionOutput): Execution {
  const { executionArn, name, status, startDate, redriveCount, input, output } = described;
  const [, partition = '', , region] = executionArn!.split(':');
  const host = CONSOLES[partition] ?? 'console.aws.amazon.com';
  return {
    ...subjectOf(input),
    name: name!,
    status: status!,
    startedAt: startDate!.toISOString(),
    redrives: redriveCount ?? 0,
    result: status === 'SUCCEEDED' ? parseJson(resultSchema, output) : undefined,
    failure: status === 'SUCCEEDED' || status === 'RUNNING' ? undefined : failureOf(described),
    arn: executionArn!,
    link: `https://${host}/states/home?region=${region}#/v2/executions/details/${executionArn}`,
  };
}
