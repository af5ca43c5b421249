// Saving the list of erased ids outside Redis, and restoring it.

import { splitEntries } from '../blocks/erased-ids.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import { unlessPlain } from '../contract/id-scheme.js';
import type { Store } from '../store/store.js';
import { changeList, readList, readListHead } from './list.js';
import { assertListScheme, noteErased } from './list-head.js';
import type { SavedPart } from './schema.js';
import { SAVED_PARTS } from './schema.js';

export async function savePart(store: Store, part: number): Promise<SavedPart> {
  const { head, ids } = await readList(store, await readListHead(store));
  const width = BUCKET_COUNT / SAVED_PARTS;
  return {
    revision: head.revision,
    schemes: Object.fromEntries(
      head.types.flatMap(([type, { scheme }]) => (scheme === undefined ? [] : [[type, scheme]])),
    ),
    entries: Buffer.concat(ids.buckets.slice(part * width, (part + 1) * width)).toString('base64'),
  };
}

/** Adds the part's entries to those that the list has. */
export function restorePart(store: Store, { schemes, entries }: SavedPart): Promise<number> {
  const types = Object.entries(schemes);
  return changeList(store, {
    change: 'add',
    entries: splitEntries(Buffer.from(entries, 'base64')),
    check: (head) => {
      for (const [type, scheme] of types) assertListScheme(head, type, scheme);
    },
    // Entries do not show whether they are of caseless ids, so any may be.
    note: (head) =>
      types.reduce(
        (noted, [groupType, scheme]) =>
          noteErased(noted, head.revision, { groupType, scheme, isCaseless: !unlessPlain(scheme) }),
        head,
      ),
  });
}
