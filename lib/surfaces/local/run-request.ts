import { randomUUID } from 'node:crypto';
import { isError, PASSING_ERRORS } from '../../contract/errors.js';
import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import { startAfterAll } from '../../core/admission.js';
import { giveUp } from '../../engine/give-up.js';
import { readRecord } from '../../store/record-store.js';
import { refuseReplica, withStore } from '../../store/store.js';
import { execute, localTask } from './execution.js';
import type { LocalOptions } from './host.js';

/** Runs a request to its end on this machine. If it is stopped, it gives back what it holds. */
export async function runRequest(request: Request, options: LocalOptions): Promise<Result> {
  const { location, signal } = options;
  // Requests are ordered by their start, so all machines take it from one clock. Asking first also
  // makes a wrong address fail at once, where a step would retry.
  const { record, now } = await withStore(
    location,
    async (store) => {
      await refuseReplica(store);
      return readRecord(store, request.cohort);
    },
    signal,
  );
  const id = randomUUID();

  try {
    return await execute({ id, request, startedAt: startAfterAll(record, now) }, localTask(options), {
      signal,
    });
  } catch (error) {
    // After a permanent error, the handler has done this already.
    if (isError(error, ...PASSING_ERRORS)) await giveUp(location, { id, cohort: request.cohort }, error);
    throw error;
  }
}
