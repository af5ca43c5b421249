import { randomUUID } from 'node:crypto';
import { CohortSyncError, excerpt } from '../../contract/errors.js';
import { formatCount } from '../../contract/figures.js';
import { hashedHeading } from '../../contract/id-scheme.js';
import { parseInput } from '../../contract/parse.js';
import { quoting } from '../../contract/wording.js';
import { PUSH_LIMITS, type Push, type PushReceipt, pushSchema } from '../../pushes/schema.js';
import type { GivenIds } from '../../schemes/stored-ids.js';
import type { Backend } from './backend.js';
import { BYTES_A_CALL, groupTypeFor, type ListedIds, listIds, readIds } from './listed-ids.js';
import type { ApplyOptions } from './options.js';

/** These are held in memory, to find an id that is in both lists. */
const MOST_REMOVED_BESIDE_ADDED = 1_000_000;

export interface MemberChanges {
  readonly add?: ListedIds | undefined;
  readonly remove?: ListedIds | undefined;
}

/** Resolves once all of them are in the inbox. If a source fails part way, none of them counts. It gives how many are erased. */
export async function storePush(
  backend: Backend,
  cohort: string,
  { add, remove }: MemberChanges,
  options: ApplyOptions,
): Promise<number> {
  const { groupType, lowercase, settings } = options;
  const reading = { ...options, groupType: groupType ?? (await groupTypeFor(backend, cohort, add, remove)) };
  const key = randomUUID();
  const emptyPage = (): Push => parseInput(pushSchema, { cohort, groupType, key }, 'The request');
  let [page, number, bytes] = [emptyPage(), 1, 0];
  let erased = 0;
  const send = async (total?: number): Promise<PushReceipt> => {
    const push = { ...page, page: { number, total } };
    const receipt = await backend.admin({ operation: 'push', push, lowercase, settings });
    erased += receipt.erased ?? 0;
    return receipt;
  };
  const take = async (kind: 'add' | 'remove', { ids, hashedIn }: GivenIds): Promise<void> => {
    for (const id of ids) {
      const isFull =
        page.add.length + page.remove.length === PUSH_LIMITS.idsARequest || bytes >= BYTES_A_CALL;
      if (isFull || (bytes > 0 && hashedHeading(page.hashedIn) !== hashedHeading(hashedIn))) {
        await send();
        [page, number, bytes] = [emptyPage(), number + 1, 0];
      }
      page[kind].push(id);
      page.hashedIn = hashedIn;
      bytes += Buffer.byteLength(id) + 3;
    }
  };

  try {
    const most = MOST_REMOVED_BESIDE_ADDED;
    const leaving = add && remove && (await listIds(remove, { ...reading, most, tooMany }));
    const removed = new Set(leaving?.ids);
    if (leaving) await take('remove', leaving);
    else if (remove) await readIds(remove, reading, (ids) => take('remove', ids));
    if (add) await readIds(add, reading, (ids) => take('add', notAmong(removed, ids)));
    if ((await send(number)).lacksPages) {
      throw new CohortSyncError(
        'WrongState',
        'The first ids expired, or the cohort was deleted, before the last were read. Nothing was changed.',
      );
    }
    return erased;
  } catch (error) {
    // If this fails too, the pages expire.
    if (number > 1) await backend.admin({ operation: 'cancelPush', cohort, key }).catch(() => {});
    throw error;
  }
}

function notAmong(removed: ReadonlySet<string>, given: GivenIds): GivenIds {
  const both = given.ids.find((id) => removed.has(id));
  if (both === undefined) return given;
  throw new CohortSyncError(
    'SourceInvalid',
    quoting`The id ${excerpt(both)} is both added and removed, so nothing was changed. Take it out of one list.`,
  );
}

function tooMany(): CohortSyncError {
  return new CohortSyncError(
    'SourceTooLarge',
    `Beside ids to add, at most ${formatCount(MOST_REMOVED_BESIDE_ADDED)} can be removed. Apply the two lists apart.`,
  );
}
