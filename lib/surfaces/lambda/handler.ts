import middy from '@middy/core';
import type { z } from 'zod';
import { isError, PASSING_ERRORS, toError } from '../../contract/errors.js';
import type { SchemeOptions } from '../../contract/id-scheme.js';
import { parseInput } from '../../contract/parse.js';
import type { Job } from '../../contract/steps.js';
import { OutOfTime, type StepContext } from '../../engine/context.js';
import { giveUp } from '../../engine/give-up.js';
import { overriding } from '../../login/hash-keys.js';
import { withStore } from '../../store/store.js';
import type { HandlerHost, HostLog } from './host.js';
import { indexHostAt } from './index-host.js';

/** Time enough for one more bucket and a checkpoint, on a slow day. */
const HAND_OVER_MS = 120_000;
/** Work is stopped this long before Lambda would freeze it, so that none resumes in a later invocation. */
const STOP_MS = 5000;

/** The part of Lambda's context that handlers use. */
export interface Invocation {
  readonly awsRequestId: string;
  getRemainingTimeInMillis(): number;
}

export type Handler = (event: unknown, invocation: Invocation) => Promise<unknown>;

interface Step<Input> {
  readonly name: string;
  readonly input: z.ZodType<Input>;
  readonly run: (input: Input, context: StepContext) => Promise<unknown>;
}

interface Scope {
  job?: Job | undefined;
  /** What the request or the call says of the id scheme. */
  asked: SchemeOptions;
  log: HostLog;
}

/** Wraps a step with what all of them need: a valid payload, a log, fresh connections and a deadline. */
export function stepHandler<Input extends object>(host: HandlerHost, step: Step<Input>): Handler {
  return (event, invocation) => {
    const fields = { step: step.name, requestId: invocation.awsRequestId };
    const scope: Scope = { log: host.log(fields), asked: {} };

    const handler = middy<unknown, unknown, Error, never>({ timeoutEarlyInMillis: 0 })
      .before((request) => {
        const input = parseInput(step.input, request.event, `The input of ${step.name}`);
        scope.job = (input as { job?: Job }).job;
        scope.asked = scope.job ?? input;
        scope.log = host.log({ ...fields, cohort: scope.job?.cohort, execution: scope.job?.id });
        request.event = input;
      })
      .onError(({ error }) => onFailure(host, scope, toError(error)))
      .handler((input) => invoke(host, scope, invocation, (context) => step.run(input as Input, context)));
    return handler(event, invocation as never);
  };
}

async function invoke<T>(
  host: HandlerHost,
  { job, log, asked }: Scope,
  invocation: Invocation,
  work: (context: StepContext) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(
    () => deadline.abort(new OutOfTime()),
    invocation.getRemainingTimeInMillis() - STOP_MS,
  );
  const signal = AbortSignal.any(host.signal ? [host.signal, deadline.signal] : [deadline.signal]);
  try {
    const location = await host.location();
    return await withStore(
      { ...location, schemeOptions: overriding(location.schemeOptions, asked) },
      (store) =>
        work({
          store,
          indexHost: indexHostAt(store.location),
          signal,
          log,
          count: (metric, value) => host.count(metric, value, job?.cohort),
          report: (progress) => host.report?.(progress),
          quote: host.quote,
          showsIds: host.showsIds,
          timeIsShort: () => invocation.getRemainingTimeInMillis() < HAND_OVER_MS,
        }),
      signal,
    );
  } finally {
    clearTimeout(timer);
  }
}

/** The error stays uncaught either way, since Redrive re-enters only a state that failed. */
async function onFailure(host: HandlerHost, { job, log }: Scope, error: Error): Promise<void> {
  if (isError(error, ...PASSING_ERRORS)) {
    if (!host.signal?.aborted) log.warn(error.message, { error: error.name, retried: true });
    return;
  }
  log.error(error.message, { error: error.name });
  if (job) await giveUp(await host.location(), job, error);
}
