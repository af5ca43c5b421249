// The list of erased ids in the vault. It holds none in clear.

import { splitEntries } from '../../blocks/erased-ids.js';
import { changeList, readList, readListHead } from '../../erasure/list.js';
import type { ListHead } from '../../erasure/list-head.js';
import type { Store } from '../../store/store.js';
import { ERASED, entriesIn } from '../layout.js';
import { LostKeys } from '../seals.js';
import type { Shelf } from '../shelf/shelf.js';
import { readJson } from '../shelf/shelf.js';
import type { Own } from '../situation.js';
import { Writing } from '../writing.js';

interface KeptList {
  readonly types: ListHead['types'];
  /** Base64. */
  readonly entries: string;
}

export function keptListRevision(names: readonly string[]): number {
  return Number(entriesIn(names, ERASED).at(-1)?.facts[0] ?? 0);
}

export async function keepList(store: Store, own: Own): Promise<void> {
  const kept = keptListRevision(await own.vault.shelf.list(ERASED));
  const { revision } = await readListHead(store);
  if (revision < kept) throw new LostKeys();
  if (revision === kept) return;
  const writing = await Writing.begin(store, own);
  const { head, ids } = await readList(store, await readListHead(store));
  const list: KeptList = { types: head.types, entries: Buffer.concat(ids.buckets).toString('base64') };
  await writing.replace(ERASED, [head.revision], list);
}

/** Gives how many ids Redis lacked. If its list is the older one, that also loses those unerased since. */
export async function restoreList(
  store: Store,
  shelf: Shelf,
  { onlyAdds }: { onlyAdds: boolean },
): Promise<number> {
  const entry = entriesIn(await shelf.list(ERASED), ERASED).at(-1);
  const { head, ids } = await readList(store, await readListHead(store));
  const revision = Number(entry?.facts[0]);
  // Even if the list is whole, another shard may have gone back to before it was purged.
  if (!entry || (onlyAdds && revision === head.revision)) return 0;

  const { types, entries: text } = await readJson<KeptList>(shelf, entry.name);
  const entries = Buffer.from(text, 'base64');
  // Everything counts as erased and unerased just now, so that every version is checked again.
  const note = (next: ListHead): ListHead =>
    withTypesAsOf(next, types, Math.max(next.revision, revision + 1));
  const added = await changeList(store, {
    change: 'add',
    entries: splitEntries(entries),
    check: () => {},
    note,
  });
  if (onlyAdds || head.revision > revision) return added;

  const kept = new Set(splitEntries(entries).map((one) => one.toString('latin1')));
  const unerased = ids.buckets.flatMap(splitEntries).filter((one) => !kept.has(one.toString('latin1')));
  if (unerased.length > 0)
    await changeList(store, { change: 'remove', entries: unerased, check: () => {}, note });
  return added;
}

function withTypesAsOf(head: ListHead, types: ListHead['types'], revision: number): ListHead {
  const merged = new Map(head.types);
  for (const [groupType, kept] of types) {
    const own = merged.get(groupType);
    merged.set(groupType, {
      erasedAt: revision,
      unerasedAt: kept.unerasedAt || own?.unerasedAt ? revision : 0,
      caselessAt: kept.caselessAt || own?.caselessAt ? revision : undefined,
      scheme: kept.scheme ?? own?.scheme,
    });
  }
  return { revision, changed: head.changed.map((at) => at && revision), types: [...merged] };
}
