// What a key with a scope is not shown. A cohort that it covers may be computed from one that it does not.

import { covers, type KeyHolder } from '../../keyring/scope.js';

const COHORT_LISTS = new Set(['allOf', 'anyOf', 'noneOf', 'inputs', 'dependants']);
const SENTENCES = new Set([
  'message',
  'advice',
  'reason',
  'hint',
  'source',
  'location',
  'detail',
  'waitingFor',
  'notFollowed',
]);
const OF_ALL_COHORTS = new Set(['whole', 'vault', 'configRejected']);

/** Sentences put each name in quotes. Unless the word before says otherwise, it is taken for a cohort's. */
const QUOTED = /(\b(?:note|column|type|key) )?("(?:[^"\\]|\\.)*")/g;

/** A copy of a reply with no other cohort's name. In a list of cohorts, such a name is left empty. */
export function concealed<Reply>(holder: KeyHolder, reply: Reply): Reply {
  if (!holder.cohorts) return reply;
  const inSentence = (value: unknown): unknown =>
    typeof value === 'string'
      ? value.replace(QUOTED, (all, kind: string | undefined, name: string) =>
          kind || covers(holder, name.slice(1, -1)) ? all : '"…"',
        )
      : value;
  const conceal = (field: string, value: unknown): unknown => {
    if (OF_ALL_COHORTS.has(field)) return undefined;
    if (COHORT_LISTS.has(field) && Array.isArray(value))
      return value.map((cohort: string) => (covers(holder, cohort) ? cohort : ''));
    if (field === 'followed' && Array.isArray(value))
      return value.filter(({ cohort }: { cohort: string }) => covers(holder, cohort));
    if (!SENTENCES.has(field)) return value;
    return Array.isArray(value) ? value.map(inSentence) : inSentence(value);
  };
  return JSON.parse(JSON.stringify(reply, conceal));
}
