// The three routes that take pushes, the same under `serve` and on Lambda.

import type { Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import prettyBytes from 'pretty-bytes';
import { CohortSyncError, isError, quoted, toError } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { type AccessKeys, pushGate } from '../../login/access-keys.js';
import { PUSH_LIMITS, type Push, type PushReceipt, type WebhookOptions } from '../schema.js';
import { fromAmplitude, fromMixpanel, fromPlain, TooManyIds, type Translated } from './bodies.js';

/** Of the bodies that one process holds at once. Parsed, they take several times as much. */
const BYTES_AT_ONCE = 20_000_000;
const LEAST_BYTES_A_REQUEST = 20_000;

export interface PushRouteOptions {
  readonly keys: AccessKeys;
  readonly webhooks: () => WebhookOptions;
  /** Stores a push, and sees that a request will apply it. */
  readonly take: (push: Push) => Promise<PushReceipt>;
  readonly onError: (error: Error) => void;
}

interface Dialect {
  readonly scheme: 'bearer' | 'basic';
  readonly translate: (body: unknown, c: Context) => Translated;
  readonly success: (c: Context, body: unknown, receipt: object) => Response;
  readonly failure: (body: unknown, message: string, code: number) => object;
}

/** Without push keys it adds none. */
export function addPushRoutes<Bindings extends object>(
  app: Hono<{ Bindings: Bindings }>,
  options: PushRouteOptions,
): void {
  const { keys, webhooks, take, onError } = options;
  if (pushGate(keys, 'bearer').isShut) return;
  let bytesHeld = 0;

  const post = (path: string, { scheme, translate, success, failure }: Dialect): void => {
    const gate = pushGate(keys, scheme);
    const refuse = (c: Context, code: ContentfulStatusCode, message: string, body?: unknown): Response =>
      c.json(failure(body, message, code), code, code === 503 ? { 'Retry-After': '1' } : {});
    const limit = `A body takes at most ${prettyBytes(PUSH_LIMITS.bodyBytes)}.`;

    app.post(
      path,
      async (c, next) => {
        if (!gate.admits(c.req.header('Authorization'))) return refuse(c, 401, 'The push key is not valid.');
        const declared = Number(c.req.header('Content-Length') ?? PUSH_LIMITS.bodyBytes / 10);
        const bytes = Math.min(Math.max(declared, LEAST_BYTES_A_REQUEST), PUSH_LIMITS.bodyBytes);
        if (bytesHeld + bytes > BYTES_AT_ONCE) return refuse(c, 503, 'Too many pushes at the moment.');
        bytesHeld += bytes;
        return next().finally(() => {
          bytesHeld -= bytes;
        });
      },
      bodyLimit({ maxSize: PUSH_LIMITS.bodyBytes, onError: (c) => refuse(c, 413, limit) }),
      async (c) => {
        let body: unknown;
        try {
          body = parseBody(await c.req.arrayBuffer());
          const { push, skipped } = translate(body, c);
          const receipt = await take(push);
          if (skipped > 0) onError(skippedMembers(push, skipped));
          return success(c, body, { ...receipt, skipped });
        } catch (thrown) {
          const error = toError(thrown);
          const code = codeOf(error);
          onError(error);
          const isPlain = code < 500 || isError(error, 'InboxFull', 'WrongHashKey');
          return refuse(c, code, isPlain ? error.message : 'Pushes cannot be stored at the moment.', body);
        }
      },
    );
  };

  const plainFailure = (_body: unknown, error: string): object => ({ error });
  post('/v1/cohorts/:cohort/changes', {
    scheme: 'bearer',
    translate: (body, c) =>
      fromPlain(decodeURIComponent(c.req.path.split('/')[3]!), body, c.req.header('Idempotency-Key')),
    success: (c, _body, receipt) => c.json(receipt, 202),
    failure: plainFailure,
  });
  post('/v1/webhooks/amplitude', {
    scheme: 'bearer',
    translate: (body) => fromAmplitude(body, webhooks()),
    success: (c, _body, receipt) => c.json(receipt),
    failure: plainFailure,
  });
  post('/v1/webhooks/mixpanel', {
    scheme: 'basic',
    translate: (body) => fromMixpanel(body, webhooks()),
    success: (c, body) => c.json({ action: actionOf(body), status: 'success' }),
    failure: (body, message, code) => ({
      action: actionOf(body),
      status: 'failure',
      error: { message, code },
    }),
  });
}

function parseBody(bytes: ArrayBuffer): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    // The parser's own message quotes the body.
    throw new CohortSyncError('InvalidRequest', 'The body is not JSON in UTF-8.');
  }
}

/** Most 4xx codes pause a Mixpanel sync, so they are only for what another try cannot mend. */
function codeOf(error: Error): ContentfulStatusCode {
  if (error instanceof TooManyIds) return 413;
  if (error instanceof URIError || isError(error, 'InvalidRequest')) return 400;
  return isError(error, 'WrongState') ? 403 : 503;
}

function actionOf(body: unknown): string | undefined {
  const { action } = Object(body);
  return typeof action === 'string' ? action : undefined;
}

function skippedMembers({ cohort }: Push, count: number): CohortSyncError {
  const problem = `${formatCount(count)} members of a push for cohort ${quoted(cohort)} had no usable id, and were skipped.`;
  return new CohortSyncError('SourceInvalid', problem);
}
