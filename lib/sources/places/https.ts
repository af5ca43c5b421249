import type { OutgoingHttpHeaders } from 'node:http';
import { CohortSyncError } from '../../contract/errors.js';
import { encodingProblem, SOURCE_DEFAULTS, type Source } from '../../contract/source.js';
import { asWritten, isTooOld } from '../age.js';
import { fingerprint, identityOf, knownOf } from '../origin.js';
import { readParts } from '../read-parts.js';
import type { ReadContext, Reading } from '../reading.js';
import { revealSecret } from '../secrets.js';
import { type Answer, get, statusText } from './request.js';

const ATTEMPTS = 5;

/** The parameters by which S3, CloudFront, Google and Azure sign a URL, and which leave it the same resource. */
const SIGNING =
  /^(x-amz-.*|x-goog-.*|signature|expires|awsaccesskeyid|googleaccessid|key-pair-id|policy|sig|se|st|sk..?.?)$/i;

/** Reads one file from a URL, unless the server says that it is the one that is live. */
export async function readHttps(source: Source, context: ReadContext): Promise<Reading> {
  const { location: name, secret, querySecret } = source;
  const { signal } = context;
  const url = new URL(name);
  // The secret may be the whole signed URL.
  if (querySecret) url.search = (await revealSecret(querySecret, signal)).replace(/^https?:\/\/[^?]*/, '');
  const identity = identityOf(source);
  const origin = knownOf(identity, context.known);
  // A 304 need not say when the file was written, and it may have been written again with the same content.
  const known = isTooOld(source, origin?.written) ? undefined : origin?.tag;

  using answer = await get({
    url,
    name,
    authorization: secret && authorizationOf(await revealSecret(secret, signal), secret),
    attempts: ATTEMPTS,
    timeout: source.sourceTimeout ?? SOURCE_DEFAULTS.sourceTimeout,
    signal,
    headersFor: (target) => conditionFor(target, known),
  });
  const written = asWritten(answer.headers['last-modified']);
  if (answer.status === 304 && Object.keys(conditionFor(answer.url, known)).length > 0)
    return { kind: 'not-modified', written: written ?? origin?.written };
  if (answer.status !== 200) {
    const advice = [400, 401, 403].includes(answer.status)
      ? 'Check the credentials, or whether a signed URL has expired.'
      : 'Check the address.';
    throw new CohortSyncError(
      'SourceUnreadable',
      `Cannot read ${name}: the server answered ${statusText(answer.status)}. ${advice}`,
    );
  }
  if (isOnePage(answer)) {
    const message = `${name} is incomplete: the server says that there is a next page. Fetch all pages with --exec.`;
    throw new CohortSyncError('SourceInvalid', message);
  }
  const options = { ...source, encoding: source.encoding ?? charsetOf(answer) };
  const { rows, emptyRows, notes } = await readParts([answer.body], options, context);
  return { kind: 'read', rows, emptyRows, notes, origin: { source: identity, tag: tagOf(answer) }, written };
}

function isOnePage({ headers }: Answer): boolean {
  const [, first, last, total] = /(\d+)-(\d+)\/(\d+)/.exec(headers['content-range'] ?? '') ?? [];
  return (
    /\brel\s*=\s*("[^"]*)?\bnext\b/i.test(String(headers.link)) ||
    Number(last) - Number(first) + 1 < Number(total)
  );
}

/** A decoder takes ASCII for Windows-1252, which would garble UTF-8 instead of checking it. */
function charsetOf({ headers }: Answer): string | undefined {
  const label = /;\s*charset="?([\w.:-]+)/i.exec(headers['content-type'] ?? '')?.[1];
  return label && !/ascii/i.test(label) && !encodingProblem(label) ? label : undefined;
}

/** A secret is the header's whole value, or a bare token. */
function authorizationOf(value: string, reference: string): string {
  if (/^[ -~]+$/.test(value)) return value.includes(' ') ? value : `Bearer ${value}`;
  const message = `${reference} cannot be an Authorization header. Store one line, such as "Bearer <token>".`;
  throw new CohortSyncError('SourceUnreadable', message);
}

function resourceOf(url: URL): string {
  return fingerprint([
    url.origin,
    url.pathname,
    [...url.searchParams].filter(([name]) => !SIGNING.test(name)),
  ]);
}

/**
 * `<resource> if-none-match <ETag>`. An ETag says nothing about another resource that a redirect leads to. A date
 * is never used, as a server also answers 304 for an older file that was put back.
 */
function tagOf({ url, headers: { etag } }: Answer): string | undefined {
  return etag && `${resourceOf(url)} if-none-match ${etag}`;
}

function conditionFor(url: URL, tag: string = ''): OutgoingHttpHeaders {
  const start = `${resourceOf(url)} if-none-match `;
  return tag.startsWith(start) ? { 'if-none-match': tag.slice(start.length) } : {};
}
