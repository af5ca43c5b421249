import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import type { CallOptions } from './options.js';

/** Of an operation on many cohorts, in which one's failure does not stop the others. */
export interface Results {
  readonly results: Result[];
  /** A sentence for each cohort that failed. */
  readonly problems: string[];
}

interface Running extends Pick<CallOptions, 'signal'> {
  readonly atOnce: number;
  /** Says what a cohort's failure means, given its name in quotes. The cause follows. */
  readonly failure: (cohort: string) => string;
}

export async function runEach(
  requests: readonly Request[],
  run: (request: Request) => Promise<Result>,
  { atOnce, failure, signal }: Running,
): Promise<Results> {
  const problems: string[] = [];
  const results = await mapAtOnce(requests, atOnce, (request) =>
    run(request).catch((error: unknown) => {
      problems.push(`${failure(quoted(request.cohort))} ${messageOf(error, signal)}`);
      return [];
    }),
  );
  return { results: results.flat(), problems };
}

/** Of one cohort's failure. A bug, or the caller's signal, ends the whole operation. */
export function messageOf(error: unknown, signal: AbortSignal | undefined): string {
  if (!(error instanceof CohortSyncError) || signal?.aborted) throw error;
  return error.message;
}
