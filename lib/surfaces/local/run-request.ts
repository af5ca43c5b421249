import { randomUUID } from 'node:crypto';
import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError, isError, PASSING_ERRORS, quoted } from '../../contract/errors.js';
import type { Request } from '../../contract/request.js';
import type { Result } from '../../contract/result.js';
import type { KeepPass } from '../../contract/vault.js';
import { startAfterAll } from '../../core/admission.js';
import { giveUp } from '../../engine/give-up.js';
import { hasExpiredPins } from '../../expiry/expire.js';
import { AFTER_EXPIRY } from '../../expiry/schema.js';
import { readRecord } from '../../store/record-store.js';
import type { Store } from '../../store/store.js';
import { refuseReplica, withStore } from '../../store/store.js';
import { needsKeeper } from '../../vault/gate.js';
import { execute, localTask } from './execution.js';
import type { LocalOptions } from './host.js';
import { runAdmin } from './run-admin.js';

/**
 * Runs a request to its end on this machine. If the prefix has a vault and no keeper, this process does a keeper's
 * work too: it restores the request's own cohort first, and the others afterwards.
 */
export async function runRequest(request: Request, options: LocalOptions): Promise<Result> {
  const { location, signal } = options;
  const [startedAt, isUnkept, hasExpired] = await withStore(
    location,
    async (store) =>
      [
        await startOf(store, request),
        await needsKeeper(store, request.cohort),
        (request.action ?? 'sync') === 'sync' && (await hasExpiredPins(store, request.cohort)),
      ] as const,
    signal,
  );
  if (hasExpired)
    await endExpiredPins(request, options).catch(warnOnly(`Cohort ${quoted(request.cohort)}`, options));
  if (!isUnkept || request.action === 'verify' || request.action === 'dry-run')
    return runFrom(startedAt, request, options);

  const isReturning = (await keep({ onlyRestores: true }, options)).includes(request.cohort);
  if (isReturning) await bringBack(request.cohort, request, options);
  try {
    return await (isReturning ? runAlone(request, options) : runFrom(startedAt, request, options));
  } finally {
    if (!signal?.aborted)
      await mapAtOnce(await keep({}, options), RESTORED_AT_ONCE, (cohort) =>
        bringBack(cohort, request, options),
      );
  }
}

const RESTORED_AT_ONCE = 4;

/**
 * Requests are ordered by their start, so all machines take it from one clock. Asking first also makes a wrong
 * address fail at once, where a step would retry.
 */
async function startOf(store: Store, { cohort }: Request): Promise<number> {
  await refuseReplica(store);
  const { record, now } = await readRecord(store, cohort);
  return startAfterAll(record, now);
}

/** Runs this request and nothing else. */
export async function runAlone(request: Request, options: LocalOptions): Promise<Result> {
  return runFrom(
    await withStore(options.location, (store) => startOf(store, request), options.signal),
    request,
    options,
  );
}

/** If it is stopped, it gives back what it holds. */
async function runFrom(startedAt: number, request: Request, options: LocalOptions): Promise<Result> {
  const { location, signal } = options;
  const id = randomUUID();
  try {
    return await execute({ id, request, startedAt }, localTask(options), { signal });
  } catch (error) {
    // After a permanent error, the handler has done this already.
    if (isError(error, ...PASSING_ERRORS)) await giveUp(location, { id, cohort: request.cohort }, error);
    throw error;
  }
}

/** Nothing else may be running to do it, and a sync that finds its source unchanged applies no pins. */
async function endExpiredPins({ cohort, hashKey, settings }: Request, options: LocalOptions): Promise<void> {
  const { cohorts } = await runAdmin({ operation: 'expirePins', cohort }, options);
  if (cohorts.length > 0) await runAlone({ cohort, ...AFTER_EXPIRY, hashKey, settings }, options);
}

/** Gives the cohorts whose members are still to come back. */
async function keep(pass: Partial<KeepPass>, options: LocalOptions): Promise<string[]> {
  const call = { operation: 'keep', pass: { ...pass, restart: [] as string[] } } as const;
  return (await runAdmin(call, options).catch(warnOnly('The vault', options)))?.restart ?? [];
}

async function bringBack(cohort: string, { hashKey }: Request, options: LocalOptions): Promise<void> {
  await runAlone(
    { cohort, action: 'reconcile', automatic: true, hashKey },
    { ...options, onProgress: undefined },
  ).catch(warnOnly(`Cohort ${quoted(cohort)}`, options));
}

/** The request itself finds out whether it can go on. */
function warnOnly(subject: string, { onLog, signal }: LocalOptions): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof CohortSyncError) || signal?.aborted) throw error;
    if (error.name !== 'DataDamaged')
      onLog?.({ level: 'warn', message: `${subject} is not up to date. ${error.message}` });
    return undefined;
  };
}
