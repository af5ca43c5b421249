import type { Hono } from 'hono';
import { handle, type LambdaEvent } from 'hono/aws-lambda';
import * as z from 'zod';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { parseJson } from '../../contract/execution.js';
import type { AccessKeys } from '../../login/access-keys.js';
import { revealSecret } from '../../sources/secrets.js';
import { RedisLink } from '../reader/link.js';
import { createRoutes } from '../reader/routes.js';
import type { HandlerHost } from './host.js';

/** In base64, this just fits Lambda's limit of 6 MiB on a response. */
const MAX_BODY_BYTES = 4_500_000;
const KEYS_KEPT_MS = 300_000;
const SECRET_TIMEOUT_MS = 5000;

const keysSchema = z.object({
  apiKey: z.string().optional(),
  secretKey: z.string().optional(),
  deploymentKeys: z.string().optional(),
  pushKeys: z.string().optional(),
});

type HttpApiEvent = Extract<LambdaEvent, { rawPath: string }>;

export type ApiHandler = (event: HttpApiEvent) => Promise<unknown>;

export interface Bindings {
  readonly event: HttpApiEvent;
}

/** The routes of `serve` that read, for an API Gateway HTTP API. The client outlasts an invocation. */
export function routesHandler(host: HandlerHost, secret: string): ApiHandler {
  const link = new RedisLink(() => host.location());
  const onError = reporterOf(host, 'Api');
  return behindKeys(secret, onError, (keys) =>
    createRoutes<Bindings>({
      store: () => link.store(),
      keys,
      pathOf,
      onError,
      maxBodyBytes: MAX_BODY_BYTES,
    }),
  );
}

export function pathOf({ event }: Bindings): string {
  return event.rawPath;
}

export function reporterOf(host: HandlerHost, step: string): (error: Error) => void {
  const log = host.log({ step });
  return ({ name, message }) => log.warn(message, { error: name });
}

/** The keys are read again every few minutes, and the routes made anew. */
export function behindKeys(
  secret: string,
  onError: (error: Error) => void,
  routesWith: (keys: AccessKeys) => Hono<{ Bindings: Bindings }>,
): ApiHandler {
  let current: { answer: ApiHandler; until: number } | undefined;
  // As text, a body would grow by however many quotes it has.
  const withKeys = (keys: AccessKeys): ApiHandler =>
    handle(routesWith(keys), { isContentTypeBinary: () => true });

  return async (event) => {
    try {
      if (!current || Date.now() >= current.until)
        current = { answer: withKeys(await readKeys(secret)), until: Date.now() + KEYS_KEPT_MS };
    } catch (error) {
      onError(toError(error));
      return { statusCode: 503, body: 'The keys cannot be read at the moment' };
    }
    // Despite its name, an HTTP API has decoded it already. A bare ? or # would swallow the query.
    const rawPath = event.rawPath.replace(/[%?#]/g, encodeURIComponent);
    return current.answer({ ...event, rawPath });
  };
}

async function readKeys(secret: string): Promise<AccessKeys> {
  const keys = parseJson(keysSchema, await revealSecret(secret, AbortSignal.timeout(SECRET_TIMEOUT_MS)));
  if (keys) return keys;
  throw new CohortSyncError(
    'InvalidRequest',
    `${secret} must hold JSON whose apiKey, secretKey, deploymentKeys and pushKeys are strings.`,
  );
}
