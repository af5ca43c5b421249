// Erasure works on stored ids. Here people's ids become those, in the spellings that their scheme tells apart.

import { foldCase, isCaseless } from '../blocks/caseless.js';
import { quoted } from '../contract/errors.js';
import type { SchemeOptions } from '../contract/id-scheme.js';
import { describeScheme, isSameScheme } from '../contract/id-scheme.js';
import { readListHead } from '../erasure/list.js';
import type { ErasedPeople } from '../erasure/people.js';
import type { Store } from '../store/store.js';
import type { GivenIds } from './stored-ids.js';
import { readScheme, requireWantedScheme, storingOf } from './stored-ids.js';

export async function peopleOf(
  store: Store,
  given: GivenIds & Pick<SchemeOptions, 'lowercase'> & { readonly groupType: string },
): Promise<ErasedPeople> {
  const { groupType, hashedIn } = given;
  if (given.lowercase) await requireWantedScheme(store, groupType);
  const { scheme, convert } = await storingOf(store, groupType, hashedIn);
  const spellingsOf = (id: string): string[] => {
    if (hashedIn || scheme.lowercase || !isCaseless(id)) return [id];
    // The upper case of "weiß" is that of "weiss", who is someone else.
    return [foldCase(id), id, id.toUpperCase()].filter((spelling) => foldCase(spelling) === foldCase(id));
  };
  const people = given.ids.map((id) => ({
    given: id,
    spellings: [...new Set(spellingsOf(id).flatMap((spelling) => convert(spelling) ?? []))],
  }));
  return { groupType, scheme, people: people.filter(({ spellings }) => spellings.length > 0) };
}

/** A message for each group type that has been loaded anew in another scheme than its erased ids are in. */
export async function schemeProblems(store: Store): Promise<string[]> {
  const problems: string[] = [];
  for (const [type, { scheme }] of (await readListHead(store)).types) {
    const current = scheme && (await readScheme(store, type));
    if (!current || isSameScheme(current, scheme)) continue;
    problems.push(
      `The erased ids of the group type ${quoted(type)} are ${describeScheme(scheme)}, but its cohorts' ids are ` +
        `${describeScheme(current)}. Delete those cohorts, and load them with the earlier --lowercase and --hash-key.`,
    );
  }
  return problems;
}
