import { BULK_LIMITS } from '../../bulk/schema.js';
import { inBatchesByBytes } from '../../contract/batches.js';
import { CohortSyncError } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import type { Backend } from './backend.js';
import { BYTES_A_CALL, type ListedIds, listIds } from './listed-ids.js';
import type { CallOptions } from './options.js';

const { idsACommand: most, idsARequest } = BULK_LIMITS;

export async function lookUpListed(
  backend: Backend,
  listed: ListedIds,
  { groupType = DEFAULT_GROUP_TYPE, ...options }: CallOptions & { groupType?: string },
): Promise<Map<string, string[]>> {
  const tooMany = (): Error =>
    new CohortSyncError(
      'SourceTooLarge',
      `One look-up takes at most ${formatCount(most)} ids. Split the list, or export the cohorts.`,
    );
  const { ids: all, hashedIn } = await listIds(listed, { ...options, groupType, most, tooMany });
  const found = new Map<string, string[]>();
  for (const ids of inBatchesByBytes(all, BYTES_A_CALL, (id) => Buffer.byteLength(id) + 3, idsARequest)) {
    while (ids.length > 0) {
      const answers = await backend.admin({ operation: 'membershipsOfEach', ids, groupType, hashedIn });
      for (const [at, id] of ids.splice(0, answers.length).entries()) found.set(id, answers[at]!);
    }
  }
  return found;
}
