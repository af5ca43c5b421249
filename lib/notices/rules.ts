// Which *notice* is due for a cohort, given the troubles that the team has been told of.

import { quoted } from '../contract/errors.js';
import { formatCount } from '../contract/figures.js';
import { type CohortStatus, isFailing } from '../contract/status.js';

/** From the most worrying to the least. */
const TROUBLES = ['failed', 'held', 'stale'] as const;
export type Trouble = (typeof TROUBLES)[number];

/** Slack cuts a long message short. The fields beside `text` have all of it. */
const LONGEST_LINE = 1000;

export interface Notice extends Pick<CohortStatus, 'cohort' | 'size' | 'owner' | 'description'> {
  readonly event: Trouble | 'recovered';
  readonly reason?: string | undefined;
  readonly prefix: string;
  readonly text: string;
  /** Tells Slack to take `*`, `_` and backticks as they are. */
  readonly mrkdwn: false;
}

export function troublesOf(status: CohortStatus, told: readonly Trouble[]): Trouble[] {
  const now = { failed: isFailing(status), held: status.held !== undefined, stale: status.stale };
  // A try that is still running has mended nothing yet.
  return TROUBLES.filter((trouble) => now[trouble] || (status.state === 'loading' && told.includes(trouble)));
}

export function eventOf(troubles: readonly Trouble[], told: readonly Trouble[]): Notice['event'] | undefined {
  if (troubles.length === 0) return told.length > 0 ? 'recovered' : undefined;
  return troubles.find((trouble) => !told.includes(trouble));
}

/** It holds no member's id, so it leaves out a held version's samples. */
export function noticeOf(event: Notice['event'], status: CohortStatus, prefix: string): Notice {
  const { cohort, size, owner, description } = status;
  const { verb, reason } = wordsFor(event, status);
  const lines = [
    `Cohort ${quoted(cohort)} ${verb}.`,
    reason,
    description && `Description: ${description}`,
    owner && `Owner: ${owner}`,
  ];
  const text = lines
    .flatMap((line) => (line ? forSlack(Array.from(line).slice(0, LONGEST_LINE).join('')) : []))
    .join('\n');
  return { event, cohort, size, owner, description, reason, prefix, text, mrkdwn: false };
}

function wordsFor(
  event: Notice['event'],
  status: CohortStatus,
): { verb: string; reason: string | undefined } {
  const { lastError, advice, held, lastChecked, size } = status;
  switch (event) {
    case 'failed':
      return { verb: 'has failed', reason: lastError?.message ?? advice };
    case 'held':
      return { verb: 'is held by the brake', reason: held?.reason };
    case 'stale':
      return {
        verb: 'is stale',
        reason: lastChecked
          ? `Its last good refresh was at ${lastChecked}.`
          : 'No refresh has succeeded yet.',
      };
    case 'recovered':
      return { verb: 'has recovered', reason: `Its size is ${formatCount(size)}.` };
  }
}

/** Slack takes `<!channel>` for a mention, and `<url|words>` for a link. */
function forSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
