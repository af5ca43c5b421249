// The three routes that take pushes, the same under `serve` and on Lambda.

import type { Context, Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { CohortSyncError, isError, quoted, toError } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import type { KeySource } from '../../keyring/keyring.js';
import type { KeyHolder } from '../../keyring/scope.js';
import { KeyRefused, requireCovered } from '../../keyring/scope.js';
import { type Push, type PushReceipt, type WebhookOptions } from '../schema.js';
import { fromAmplitude, fromMixpanel, fromPlain, parseBody, parseVendorBody } from './bodies.js';
import { BodyRefused, Uploads } from './uploads.js';

export interface PushRouteOptions {
  readonly keys: KeySource;
  readonly webhooks: () => WebhookOptions;
  /** Stores a push, and sees that a request will apply it. */
  readonly take: (push: Push, sender: KeyHolder) => Promise<PushReceipt>;
  readonly onError: (error: Error) => void;
}

interface Dialect {
  readonly parse: (json: string) => unknown;
  readonly translate: (body: unknown, c: Context) => Push;
  readonly success: (c: Context, body: unknown, receipt: object) => Response;
  readonly failure: (body: unknown, message: string, code: number) => object;
}

/** While no key may push, they answer 404. */
export function addPushRoutes<Bindings extends object>(
  app: Hono<{ Bindings: Bindings }>,
  options: PushRouteOptions,
): void {
  const { keys, webhooks, take, onError } = options;
  const uploads = new Uploads();

  const post = (path: string, { parse, translate, success, failure }: Dialect): void => {
    const refuse = (c: Context, code: ContentfulStatusCode, message: string, body?: unknown): Response =>
      c.json(failure(body, message, code), code, code === 503 ? { 'Retry-After': '1' } : {});

    app.post(path, async (c) => {
      const keyring = await keys();
      if (!keyring.has('push')) return c.notFound();
      let body: unknown;
      try {
        const sender = keyring.admit(c.req.header('Authorization'), 'push');
        return await uploads.withText(c.req.raw, async (json) => {
          body = parse(json);
          const push = translate(body, c);
          requireCovered(sender, push.cohort);
          const receipt = await take(push, sender);
          if (push.skipped) onError(skippedMembers(push));
          return success(c, body, { ...receipt, skipped: push.skipped ?? 0 });
        });
      } catch (thrown) {
        const error = toError(thrown);
        const code = codeOf(error);
        if (code === 401) return refuse(c, code, 'The push key is not valid.');
        onError(error);
        const isPlain = code < 500 || isError(error, 'InboxFull', 'WrongHashKey');
        return refuse(c, code, isPlain ? error.message : 'Pushes cannot be stored at the moment.', body);
      }
    });
  };

  const plainFailure = (_body: unknown, error: string): object => ({ error });
  post('/v1/cohorts/:cohort/changes', {
    parse: parseBody,
    translate: (body, c) =>
      fromPlain(decodeURIComponent(c.req.path.split('/')[3]!), body, c.req.header('Idempotency-Key')),
    success: (c, _body, receipt) => c.json(receipt, 202),
    failure: plainFailure,
  });
  post('/v1/webhooks/amplitude', {
    parse: parseVendorBody,
    translate: (body) => fromAmplitude(body, webhooks()),
    success: (c, _body, receipt) => c.json(receipt),
    failure: plainFailure,
  });
  post('/v1/webhooks/mixpanel', {
    parse: parseVendorBody,
    translate: (body) => fromMixpanel(body, webhooks()),
    success: (c, body) => c.json({ action: actionOf(body), status: 'success' }),
    failure: (body, message, code) => ({
      action: actionOf(body),
      status: 'failure',
      error: { message, code },
    }),
  });
}

/** Most 4xx codes pause a Mixpanel sync, so they are only for what another try cannot mend. */
function codeOf(error: Error): ContentfulStatusCode {
  if (error instanceof BodyRefused || error instanceof KeyRefused) return error.code;
  if (error instanceof URIError || isError(error, 'InvalidRequest')) return 400;
  return isError(error, 'WrongState') ? 403 : 503;
}

function actionOf(body: unknown): string | undefined {
  const { action } = Object(body);
  return typeof action === 'string' ? action : undefined;
}

function skippedMembers({ cohort, skipped = 0 }: Push): CohortSyncError {
  const problem = `${formatCount(skipped)} members of a push for cohort ${quoted(cohort)} had no usable id, and were skipped.`;
  return new CohortSyncError('SourceInvalid', problem);
}
