// What the record keeps for a cohort in the proxy's index. The proxy names each copy of a version by its `lastModified`.

import * as z from 'zod';
import { partOfRecord } from '../../core/part.js';
import type { CohortRecord, Frozen } from '../../core/record.js';

const takeoverSchema = z.object({
  /** Those that the proxy may have. Each is listed before it is written. */
  copies: z.array(z.number()),
  /** Those that it let go of last, which are about to expire. */
  retired: z.array(z.number()).optional(),
  /** What a promotion is to publish. */
  pending: z.object({ version: z.string(), lastModified: z.number(), size: z.number() }).optional(),
  /** The proxy may have a list of the members, with which it could take them out of the index. */
  exposed: z.boolean().optional(),
});
export type Takeover = z.infer<typeof takeoverSchema>;

export const takeoverPart = partOfRecord('amplitude', takeoverSchema);

/** A record that was made after a loss knows its layout, and of no copy. */
export function takeoverOf(record: CohortRecord | undefined): Frozen<Takeover> {
  const takeover = (record && takeoverPart.of(record)) ?? { copies: [] };
  const isPublished = (takeover.pending?.lastModified ?? 0) <= (record?.lastModified ?? 0);
  return isPublished ? { ...takeover, pending: undefined } : takeover;
}
