// Whoever has a webhook's URL can post to it, so no message here repeats any part of it.

import { CohortSyncError } from '../contract/errors.js';
import { revealSecret } from '../sources/secrets.js';
import type { Notice } from './rules.js';

const TIMEOUT_MS = 10_000;

export async function readNoticeUrl(reference: string): Promise<URL> {
  const text = await revealSecret(reference, AbortSignal.timeout(TIMEOUT_MS));
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new CohortSyncError(
    'InvalidRequest',
    `notify names ${reference}, which must hold an HTTP or HTTPS URL with no user or password.`,
  );
}

/** It throws unless the receiver has taken the notice. */
export async function postNotice(url: URL, notice: Notice, signal: AbortSignal): Promise<void> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(notice),
    // Most redirects would turn it into a GET, whose success means nothing.
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  }).catch(({ name, cause }: Error & { cause?: { code?: string } }) => {
    throw new Error(`The receiver cannot be reached (${cause?.code ?? name}).`);
  });
  await response.body?.cancel().catch(() => {});
  if (!response.ok) throw new Error(`The receiver answered ${response.status}.`);
}
