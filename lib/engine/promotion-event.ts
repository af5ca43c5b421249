import { type Promotion, promotionChannel } from '../contract/channels.js';
import { toError } from '../contract/errors.js';
import type { Result } from '../contract/result.js';
import { labelsOf } from '../core/definition.js';
import { type CohortRecord, describe } from '../core/record.js';
import { isEdit } from '../core/targets.js';
import { command } from '../redis/commands.js';
import type { StepContext } from './context.js';

/** The event is a hint to readers. The version is live whether or not it goes out. */
export async function publishPromotion(
  { store, log }: StepContext,
  move: string,
  record: CohortRecord,
  { cohort, action, size, added, removed }: Result,
): Promise<void> {
  const { digest, lastModified } = describe(record) ?? {};
  // To a subscriber, an edit is one more refresh.
  const known = isEdit(action) ? 'sync' : action;
  const event: Promotion = {
    message_id: move,
    cohort,
    ...labelsOf(record),
    action: known,
    size,
    added,
    removed,
    digest,
    lastModified,
  };
  await store.redis
    .call(command('publish', promotionChannel(store.keys.prefix), JSON.stringify(event)))
    .catch((error: unknown) =>
      log.warn(`The promotion's event was not published. ${toError(error).message}`),
    );
}
