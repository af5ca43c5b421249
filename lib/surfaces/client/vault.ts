import { quoted } from '../../contract/errors.js';
import { resolveSettings } from '../../contract/settings.js';
import type { KeepPass, Restoration, RestoreRequest } from '../../contract/vault.js';
import type { Backend } from './backend.js';
import { runEach } from './each.js';
import type { CallOptions } from './options.js';

/** A whole pass of keeping, and the reconciles that it asks for. It gives a sentence for each that failed. */
export async function keepAll(
  backend: Backend,
  wish: Partial<KeepPass>,
  options: CallOptions,
): Promise<string[]> {
  let pass: KeepPass = { ...wish, restart: [] };
  do pass = await backend.admin({ operation: 'keep', pass });
  while (pass.more);
  return bringBack(backend, pass.restart, options);
}

export async function restoreAll(
  backend: Backend,
  request: RestoreRequest,
  options: CallOptions,
): Promise<Restoration> {
  const { restart, ...restoration } = await backend.admin({ operation: 'restore', ...request });
  await bringBack(backend, restart, options);
  // What has come from another vault is in this prefix's own only after this.
  await keepAll(backend, { starts: true, sweep: true }, options);
  const failed = (await backend.admin({ operation: 'status' })).filter(({ state }) => state === 'failed');
  const causes = failed.map(
    ({ cohort, lastError, advice }) => `Cohort ${quoted(cohort)}: ${lastError?.message ?? advice}`,
  );
  return { ...restoration, problems: [...restoration.problems, ...causes] };
}

async function bringBack(
  backend: Backend,
  cohorts: readonly string[],
  { settings, signal }: CallOptions,
): Promise<string[]> {
  const { problems } = await runEach(
    cohorts.map((cohort) => ({ cohort, action: 'reconcile', automatic: true, settings })),
    (request) => backend.run(request, { isKeeping: true }),
    {
      atOnce: resolveSettings(settings).maxRefreshes,
      failure: (cohort) => `Cohort ${cohort} was not restored.`,
      signal,
    },
  );
  return problems;
}
