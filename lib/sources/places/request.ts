import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { CohortSyncError, isError, toError } from '../../contract/errors.js';
import { isProtected } from '../../contract/source.js';
import { download } from '../chunks.js';
import type { Part } from '../part.js';

const MAX_REDIRECTS = 10;
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 10_000;
/** All the waits of one request together, which must leave an invocation time to read. */
const MAX_WAIT_MS = 120_000;
/** An attempt that gets no answer costs a whole timeout. */
const MAX_UNANSWERED = 3;
const PASSING_CODES = /^(ECONN|ETIMEDOUT|EPIPE|EAI_AGAIN|ENET|EHOST|HPE_)/;

export interface HttpRequest {
  readonly url: URL;
  /** Safe to show, as the URL is not. */
  readonly name: string;
  /** Sent only to the URL's own origin. */
  readonly authorization: string | undefined;
  readonly attempts: number;
  /** In seconds. */
  readonly timeout: number;
  readonly signal: AbortSignal;
  /** Further headers for the URL, or for one that it redirects to. */
  readonly headersFor?: (url: URL) => OutgoingHttpHeaders;
}

export interface Answer extends Disposable {
  /** After redirects. */
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingMessage['headers'];
  /** Undecoded: `fetch` would accept a gzip body that lacks its end. */
  readonly body: Part;
}

/** GETs a URL until the answer is one that waiting will not change. */
export async function get(request: HttpRequest): Promise<Answer> {
  const { name, attempts, signal } = request;
  let waited = 0;
  let unanswered = 0;
  for (let attempt = 1; ; attempt++) {
    let problem: string;
    let asked = 0;
    try {
      const answer = await followRedirects(request);
      if (!mayPass(answer.status)) return answer;
      answer[Symbol.dispose]();
      problem = `the server answered ${statusText(answer.status)}`;
      asked = retryAfterMs(answer.headers['retry-after']);
    } catch (error) {
      signal.throwIfAborted();
      if (!isError(error, 'SourceUnavailable')) throw error;
      problem = error.message;
      unanswered++;
    }

    // Not SourceUnavailable, which would be retried sooner than the server has asked.
    if (waited + asked > MAX_WAIT_MS && asked > 0) {
      const message = `Cannot read ${name}: ${problem}, and asks for a wait of ${Math.ceil(asked / 1000)} s. Try again after that.`;
      throw new CohortSyncError('SourceUnreadable', message);
    }
    const isLast = attempt === attempts || unanswered === MAX_UNANSWERED;
    const backoff = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (attempt - 1));
    const wait = Math.max(asked, isLast ? 0 : backoff);
    await sleep(wait, undefined, { signal });
    waited += wait;
    if (isLast) {
      throw new CohortSyncError(
        'SourceUnavailable',
        `Cannot read ${name} after ${attempt} attempts: ${problem}. Try again later.`,
      );
    }
  }
}

/** Never the server's own words, which may repeat the request. */
export function statusText(status: number): string {
  return `${status} ${http.STATUS_CODES[status] ?? ''}`.trim();
}

/** 202 says that the content is still being prepared. */
function mayPass(status: number): boolean {
  return status === 202 || status === 408 || status === 429 || status >= 500;
}

function retryAfterMs(header: string = ''): number {
  return Math.max(0, /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()) || 0;
}

async function followRedirects(request: HttpRequest): Promise<Answer> {
  let { url, authorization } = request;
  const refuse = (problem: string): Error =>
    new CohortSyncError('SourceUnreadable', `Cannot read ${request.name}: ${problem}. Check the address.`);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const answer = await getOnce(url, authorization, request);
    const { location } = answer.headers;
    if (![301, 302, 303, 307, 308].includes(answer.status) || !location) return answer;
    answer[Symbol.dispose]();
    const next = URL.canParse(location, url.href) ? new URL(location, url) : undefined;
    if (!next || !isProtected(next) || (url.protocol === 'https:' && next.protocol !== 'https:')) {
      throw refuse('it redirects to an address that is not https://');
    }
    if (next.origin !== url.origin) authorization = undefined;
    url = next;
  }
  throw refuse(`it redirects more than ${MAX_REDIRECTS} times`);
}

function getOnce(url: URL, authorization: string | undefined, request: HttpRequest): Promise<Answer> {
  const { name, timeout, signal } = request;
  const headers = {
    'user-agent': 'cohort-sync',
    'accept-encoding': 'gzip',
    ...(authorization && { authorization }),
    ...request.headersFor?.(url),
  };
  return new Promise((resolve, reject) => {
    const outgoing = (url.protocol === 'https:' ? https : http).get(url, { headers, signal }, (response) => {
      clearTimeout(timer);
      const length = response.headers['content-length'];
      resolve({
        url,
        status: response.statusCode!,
        headers: response.headers,
        body: {
          name,
          size: length ? Number(length) : undefined,
          read: () => download(response, name, timeout),
        },
        [Symbol.dispose]: () => response.destroy(),
      });
    });
    const silence = new CohortSyncError('SourceUnavailable', `there was no answer within ${timeout} s`);
    const timer = setTimeout(() => outgoing.destroy(silence), timeout * 1000);
    outgoing.on('error', (error) => {
      clearTimeout(timer);
      reject(error === silence ? error : connectionFailure(name, error));
    });
  });
}

function connectionFailure(name: string, error: unknown): CohortSyncError {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (PASSING_CODES.test(code))
    return new CohortSyncError('SourceUnavailable', `the connection failed (${code})`);
  const advice = /CERT|SIGNATURE/.test(code)
    ? 'To trust a private authority, set NODE_EXTRA_CA_CERTS.'
    : 'Check the address.';
  return new CohortSyncError(
    'SourceUnreadable',
    `Cannot read ${name}: ${toError(error).message.trim()}. ${advice}`,
  );
}
