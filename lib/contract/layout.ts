// A cohort's layout says where its index keys are: under our prefix, or in an index that another system hosts.
import { CohortSyncError, quoted } from './errors.js';

/** Names an index that another system hosts. Our own index has none. */
export interface Layout {
  readonly project: string;
  readonly prefix: string;
}

export const HANDED_BACK = 'it was handed back to the proxy';

/** A move is a difference, so applied to any other index it would leave both wrong. */
export function assertSameLayout(cohort: string, own: Layout | undefined, given: Layout | undefined): void {
  if (!isSameLayout(own, given)) throw new CohortSyncError('WrongState', layoutProblem(cohort, own));
}

export function isSameLayout(a: Layout | undefined, b: Layout | undefined): boolean {
  return a?.project === b?.project && a?.prefix === b?.prefix;
}

/** For a cohort that was looked for in another layout than its own. */
export function layoutProblem(cohort: string, own: Layout | undefined): string {
  return own
    ? `Cohort ${quoted(cohort)} is in the proxy's index. Pass --amplitude-project ${own.project} ` +
        `--amplitude-prefix ${quoted(own.prefix)}, or release the cohort that way first.`
    : `Cohort ${quoted(cohort)} is not in the proxy's index. Leave out --amplitude-project, or delete ` +
        'the cohort that way first.';
}

/** For a request that only makes sense in an index that another system hosts. */
export function layoutNeeded(): CohortSyncError {
  return new CohortSyncError(
    'InvalidRequest',
    "Say which project of the proxy the cohort is in, with --amplitude-project or the construct's amplitude prop.",
  );
}
