import { PassThrough } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { ConfigurationOf } from '../../contract/configuration.js';
import { toError } from '../../contract/errors.js';
import { VersionHeld } from '../../engine/checks/brake.js';
import { readChanges } from '../../history/changes.js';
import { readMembers } from '../../history/members.js';
import { type Store, type StoreLocation, withStore } from '../../store/store.js';
import type { Backend } from './backend.js';
import type { CallOptions } from './options.js';
import { summing } from './progress.js';

/** Acts on a server or a cluster directly. The state machine is loaded only by operations that run it. */
export function redisBackend(
  location: StoreLocation,
  { signal, onLog, onQuote, onProgress, hashKey }: CallOptions,
  configOf?: ConfigurationOf,
): Backend {
  const options = { location, configOf, signal, onLog, onQuote };
  return {
    run: async (request, { isKeeping } = { isKeeping: false }) => {
      const { runAlone, runRequest } = await import('../local/run-request.js');
      const report = onProgress && summing(request.cohort, onProgress);
      return (isKeeping ? runAlone : runRequest)(request, { ...options, onProgress: report }).catch(
        (error: unknown) => {
          if (error instanceof VersionHeld) return error.result;
          throw error;
        },
      );
    },
    admin: async (call) => (await import('../local/run-admin.js')).runAdmin({ ...call, hashKey }, options),
    members: async function* (cohort) {
      for await (const ids of stream((store) => readMembers(store, cohort))) yield ids.map(String);
    },
    changes: (cohort, since) => stream((store) => readChanges(store, cohort, since)),
  };

  /** One connection reads ahead, where the admin function's pages would each open their own. */
  async function* stream<Batch>(read: (store: Store) => AsyncIterable<Batch>): AsyncGenerator<Batch> {
    const batches = new PassThrough({ objectMode: true, highWaterMark: 1 });
    const reading = withStore(location, (store) => pipeline(read(store), batches, { signal }), signal).catch(
      (error: unknown) => batches.destroy(toError(error)),
    );
    try {
      yield* batches;
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      await reading;
    }
  }
}
