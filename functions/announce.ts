import { announce, endingSchema } from '../lib/surfaces/lambda/announce.js';

/** It runs outside the VPC, which therefore needs no endpoint for EventBridge. */
export async function handler({ detail }: { readonly detail: unknown }): Promise<void> {
  await announce(endingSchema.parse(detail));
}
