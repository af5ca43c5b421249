import { CohortSyncError, quoted } from '../contract/errors.js';
import type { NamedKey } from './schema.js';

/** Whom a key has let in. An unnamed key has no role, and its field stands for its name. */
export type KeyHolder = Pick<NamedKey, 'name' | 'cohorts' | 'create'> & Partial<Pick<NamedKey, 'role'>>;

/** 401 is for a key that is not known, and 403 for one that may not do this. */
export class KeyRefused extends CohortSyncError {
  readonly code: 401 | 403;

  constructor(code: KeyRefused['code'], message: string) {
    super('InvalidRequest', message);
    this.code = code;
  }
}

export function covers({ cohorts }: KeyHolder, cohort: string): boolean {
  return cohorts?.some((pattern) => matches(pattern, cohort)) ?? true;
}

export function requireCovered(holder: KeyHolder, cohort: string): void {
  if (covers(holder, cohort)) return;
  const scope = holder.cohorts!.map(quoted).join(', ');
  throw new KeyRefused(
    403,
    `The key ${quoted(holder.name)} does not cover cohort ${quoted(cohort)}. It covers ${scope}.`,
  );
}

/** Not a regular expression, which a sender's long name could make backtrack. */
function matches(pattern: string, cohort: string): boolean {
  const [first, ...between] = pattern.split('*') as [string, ...string[]];
  const last = between.pop();
  if (last === undefined) return pattern === cohort;
  let at = first.length;
  for (const text of between) {
    const found = cohort.indexOf(text, at);
    if (found < 0) return false;
    at = found + text.length;
  }
  return cohort.startsWith(first) && cohort.slice(at).endsWith(last);
}
