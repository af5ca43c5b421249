// Looking up many ids at once.

import * as z from 'zod';
import { idSchemeSchema } from '../contract/id-scheme.js';
import { DEFAULT_GROUP_TYPE, groupTypeSchema, memberIdSchema } from '../contract/names.js';

export const BULK_LIMITS = {
  idsARequest: 10_000,
  /** Under Lambda's limit on a request. */
  bodyBytes: 5_000_000,
  /** The command and the client hold the whole answer, so that a failure leaves no part of one. */
  idsACommand: 100_000,
} as const;

export const bulkQuerySchema = z.object({
  ids: z.array(memberIdSchema),
  groupType: groupTypeSchema.default(DEFAULT_GROUP_TYPE),
  /** Present if the ids are hashes already, as `export` prints them. */
  hashedIn: idSchemeSchema.optional(),
});
export type BulkQuery = z.output<typeof bulkQuerySchema>;
