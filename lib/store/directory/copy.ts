// The directory tells readers each cohort's standing. It has a copy beside each marker, so that a reader needs only
// the shard that it is asking, and the copy is lost along with that shard's part of the index.
//
// A copy is a set: JSON of each standing, and a head. The head is `copy:<id>` until the copy lists every cohort, and
// from then on `copy:<id>:<revision>`.

import { type Standing, standingSchema } from '../../core/standing.js';
import { startingWith } from '../keys.js';

const HEAD = 'copy:';

export interface Copy {
  /** Undefined when the shard has no copy. */
  readonly head: string | undefined;
  /** The head without its revision. It tells this copy from one that is made after a loss. */
  readonly id: string | undefined;
  readonly isComplete: boolean;
  /** By cohort, as they are stored. */
  readonly entries: ReadonlyMap<string, readonly string[]>;
}

export function decodeCopy(reply: unknown): Copy {
  const members = Array.from(reply as Iterable<Buffer>, String);
  const head = members.find((member) => member.startsWith(HEAD));
  const id = head?.split(':', 2).join(':');
  const entries = new Map<string, string[]>();
  for (const member of members.filter((text) => text.startsWith('{'))) {
    const { cohort } = JSON.parse(member) as Standing;
    entries.set(cohort, [...(entries.get(cohort) ?? []), member]);
  }
  return { head, id, isComplete: head !== id, entries };
}

export function newHead(id: string): string {
  return HEAD + id;
}

/** The cohort comes first, which `entryPattern` relies on. */
export function encodeEntry({ cohort, state, groupType, idScheme, layout }: Standing): string {
  return JSON.stringify({
    cohort,
    state,
    groupType,
    idScheme: idScheme && { lowercase: idScheme.lowercase, keyCheck: idScheme.keyCheck },
    layout: layout && { project: layout.project, prefix: layout.prefix },
  });
}

export function decodeEntry(entry: string): Standing {
  return standingSchema.parse(JSON.parse(entry));
}

/** Matches the entries of one cohort, or of all. */
export function entryPattern(cohort?: string): string {
  return startingWith(cohort === undefined ? '{' : `{"cohort":${JSON.stringify(cohort)},`);
}
