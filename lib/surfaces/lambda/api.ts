import type { Hono } from 'hono';
import { handle, type LambdaEvent } from 'hono/aws-lambda';
import { VARIABLES } from '../../contract/deployment.js';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { parseJson } from '../../contract/execution.js';
import type { KeySource, RevealedKey } from '../../keyring/keyring.js';
import { Keyring } from '../../keyring/keyring.js';
import { KEYS_KEPT_MS, readKeySecret, revealKeys } from '../../keyring/reveal.js';
import type { NamedKey, UnnamedKeys } from '../../keyring/schema.js';
import { namedKeysSchema, unnamedKeysSchema } from '../../keyring/schema.js';
import { RedisLink } from '../reader/link.js';
import { createRoutes } from '../reader/routes.js';
import type { HandlerHost } from './host.js';

/** In base64, this just fits Lambda's limit of 6 MiB on a response. */
const MAX_BODY_BYTES = 4_500_000;
/** A key that could not be read is tried again sooner, as a new grant takes a moment to hold. */
const RETRY_KEYS_MS = 10_000;

/** References to the secrets that have a function's keys. */
export interface KeySecrets {
  readonly unnamed?: string | undefined;
  /** It lists the named keys, each with a reference to its own secret. */
  readonly named?: string | undefined;
}

export function keySecretsIn(environment: NodeJS.ProcessEnv): KeySecrets {
  const [unnamed, named] = [VARIABLES.apiSecret, VARIABLES.keyList].map(
    (variable) => environment[variable] && `secretsmanager:${environment[variable]}`,
  );
  return { unnamed, named };
}

type HttpApiEvent = Extract<LambdaEvent, { rawPath: string }>;

export type ApiHandler = (event: HttpApiEvent) => Promise<unknown>;

export interface Bindings {
  readonly event: HttpApiEvent;
}

/** The routes of `serve` that read, for an API Gateway HTTP API. The client outlasts an invocation. */
export function routesHandler(host: HandlerHost, secrets: KeySecrets): ApiHandler {
  const link = new RedisLink(() => host.location());
  const onError = reporterOf(host, 'Api');
  return behindKeys(secrets, onError, (keys) =>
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
  secrets: KeySecrets,
  onError: (error: Error) => void,
  routesWith: (keys: KeySource) => Hono<{ Bindings: Bindings }>,
): ApiHandler {
  let current: { answer: ApiHandler; named: RevealedKey[]; until: number } | undefined;
  const renewed = async (): Promise<NonNullable<typeof current>> => {
    const [unnamed, listed] = await Promise.all([readUnnamed(secrets.unnamed), readListed(secrets.named)]);
    const { keys: named, problems } = await revealKeys(listed, current?.named);
    for (const problem of problems) onError(problem);
    const keyring = new Keyring(unnamed, named);
    // As text, a body would grow by however many quotes it has.
    const answer: ApiHandler = handle(
      routesWith(() => keyring),
      { isContentTypeBinary: () => true },
    );
    return { answer, named, until: Date.now() + (problems.length > 0 ? RETRY_KEYS_MS : KEYS_KEPT_MS) };
  };

  return async (event) => {
    try {
      if (!current || Date.now() >= current.until) current = await renewed();
    } catch (error) {
      onError(toError(error));
      return { statusCode: 503, body: 'The keys cannot be read at the moment' };
    }
    // Despite its name, an HTTP API has decoded it already. A bare ? or # would swallow the query.
    const rawPath = event.rawPath.replace(/[%?#]/g, encodeURIComponent);
    return current.answer({ ...event, rawPath });
  };
}

async function readListed(secret: string | undefined): Promise<NamedKey[]> {
  return secret ? namedKeysSchema.parse(JSON.parse(await readKeySecret(secret))) : [];
}

async function readUnnamed(secret: string | undefined): Promise<UnnamedKeys> {
  const keys = secret ? parseJson(unnamedKeysSchema, await readKeySecret(secret)) : {};
  if (keys) return keys;
  throw new CohortSyncError(
    'InvalidRequest',
    `${secret} must hold JSON whose apiKey, secretKey, deploymentKeys and pushKeys are strings.`,
  );
}
