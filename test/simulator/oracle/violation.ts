/** What the oracle checks. Shrinking keeps only the schedules that fail the same check. */
export type Check =
  | 'exact'
  | 'no flicker'
  | 'live version'
  | 'no leak'
  | 'erased'
  | 'purged'
  | 'barred'
  | 'followed'
  | 'restored'
  | 'outcome'
  | 'order'
  | 'history'
  | 'pins'
  | 'pause'
  | 'recovery';

export class Violation extends Error {
  readonly check: Check;

  constructor(check: Check, message: string) {
    super(message);
    this.check = check;
  }
}

export function demand(holds: unknown, check: Check, describe: () => string): asserts holds {
  if (!holds) throw new Violation(check, describe());
}
