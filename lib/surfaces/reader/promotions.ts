import { type Promotion, promotionChannel, promotionSchema } from '../../contract/channels.js';
import { parseJson } from '../../contract/execution.js';
import type { Client } from '../../redis/client.js';
import { Subscription } from '../../redis/subscription.js';

export interface PromotionOptions {
  /** Called when a lost subscription is back. Events may have been missed, so drop what you have cached. */
  readonly onGap?: (() => void) | undefined;
}

export interface PromotionSubscription {
  close(): void;
}

export async function subscribeToPromotions(
  client: Client,
  prefix: string,
  listener: (promotion: Promotion) => void,
  { onGap }: PromotionOptions,
): Promise<PromotionSubscription> {
  const subscription = new Subscription(client, {
    channel: promotionChannel(prefix),
    pingMs: 5000,
    missedPings: 3,
    onBack: () => onGap?.(),
    onMessage: (bytes) => {
      const promotion = parseJson(promotionSchema, bytes.toString());
      if (promotion) listener(promotion);
    },
  });
  await subscription.open();
  return { close: () => subscription.close() };
}
