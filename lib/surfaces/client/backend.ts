import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import type { ChangeBatch, Since } from '../../history/schema.js';
import type { AdminCall, AdminReplies } from '../lambda/schema.js';

/** What differs between acting on Redis and acting on a deployment. Every operation is built on these. */
export interface Backend {
  /**
   * Runs a request through the state machine, to its end. A held version is a result here, not an error.
   * `isKeeping` says that the caller is doing a keeper's work, which the request then leaves alone.
   */
  run(request: Request, options?: { isKeeping: boolean }): Promise<Result>;
  /** Does anything that needs no state machine. Both run the code of the admin function. */
  admin<Call extends AdminCall>(call: Call): Promise<AdminReplies[Call['operation']]>;
  /** The live version's ids, in batches. */
  members(cohort: string): AsyncIterable<string[]>;
  changes(cohort: string, since: Since | undefined): AsyncIterable<ChangeBatch>;
}
