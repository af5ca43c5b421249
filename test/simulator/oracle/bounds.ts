import { EVERYONE, lettersOf, type People } from '../people.js';

/** A set of which some people are in doubt: it has all of `must`, and nobody beyond `may`. */
export interface Bounds {
  readonly must: People;
  readonly may: People;
}

export const ANYONE: Bounds = { must: 0, may: EVERYONE };

export function exactly(people: People): Bounds {
  return { must: people, may: people };
}

export function allows({ must, may }: Bounds, people: People): boolean {
  return (must & ~people) === 0 && (people & ~may) === 0;
}

/** The narrowest bounds that allow all that any of these does. */
export function anyOf(choices: readonly Bounds[]): Bounds {
  return {
    must: choices.reduce((people, { must }) => people & must, EVERYONE),
    may: choices.reduce((people, { may }) => people | may, 0),
  };
}

export function doubting({ must, may }: Bounds, people: People): Bounds {
  return { must: must & ~people, may };
}

export function mayEqual(a: Bounds, b: Bounds): boolean {
  return (a.must & ~b.may) === 0 && (b.must & ~a.may) === 0;
}

export function surelyEqual(a: Bounds, b: Bounds): boolean {
  const { must, may } = anyOf([a, b]);
  return must === may;
}

/** Such as {ab} for two people, or {ab c?} if a third is in doubt. */
export function show(set: Bounds | People): string {
  const { must, may } = typeof set === 'number' ? exactly(set) : set;
  return `{${lettersOf(must)}${may === must ? '' : ` ${lettersOf(may & ~must)}?`}}`;
}
