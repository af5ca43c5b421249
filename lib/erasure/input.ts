// The list of erased ids as an input: no version may hold an id that is on it.

import type { CohortRecord } from '../core/record.js';
import { heldBy } from '../core/record.js';
import type { StatusAmendment } from '../feature/feature.js';
import type { Input, Revision } from '../feature/input.js';
import type { Lease } from '../feature/work.js';
import type { Change } from '../store/record-store.js';
import type { Store } from '../store/store.js';
import { readErasures, readListHead } from './list.js';
import { bucketsErasedSince } from './list-head.js';
import { ERASURE, isErasing, knowsOfErasures, mayHoldErased, noteErasures } from './rules.js';

export const erasureInput: Input = {
  name: ERASURE,
  label: 'an erasure',
  observe,
  isLackedBy: mayHoldErased,
  revisesSpares: true,
  revise,
  readStatus,
};

async function observe(store: Store, record: CohortRecord): Promise<Change<undefined> | undefined> {
  const head = await readListHead(store);
  if (knowsOfErasures(record, head)) return undefined;
  return (current) => {
    noteErasures(current, head);
  };
}

/** Rule 19. */
async function revise({ store }: Lease, record: CohortRecord, base: string | undefined): Promise<Revision> {
  const { head, sieve } = await readErasures(store, record.groupType);
  const before = heldBy(record, base, ERASURE);
  return {
    held: head.revision > 0 ? { ...before, revision: head.revision } : undefined,
    buckets: sieve && base ? bucketsErasedSince(head, record.groupType, before.revision) : [],
    of: () => ({ erased: sieve }),
  };
}

async function readStatus(store: Store): Promise<StatusAmendment> {
  const head = await readListHead(store);
  return (status, found) => {
    // The record may not have heard of an erasure yet.
    const record = { ...found };
    noteErasures(record, head);
    if (!isErasing(record) || !(record.live || record.move || record.holdsIdsSince !== undefined))
      return status;
    const advice = status.advice ?? 'An erasure is not finished. Run erase again, or let GC finish it.';
    return { ...status, erasure: 'unfinished', advice };
  };
}
