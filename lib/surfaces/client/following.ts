// A client that has changed a cohort brings those that are computed from it up to date, as no `run` may be there.

import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError, isError, quoted } from '../../contract/errors.js';
import type { Request } from '../../contract/request.js';
import { describeHold, type Result } from '../../contract/result.js';
import { resolveSettings, type SettingName } from '../../contract/settings.js';
import type { Backend } from './backend.js';
import type { CallOptions } from './options.js';

/** These are about the load on Redis. A cap or a retention that was given for one cohort is not for its dependants. */
const PASSED_ON: readonly string[] = [
  'lease',
  'concurrency',
  'scanCount',
  'pipelineSize',
  'maxWritesPerSecond',
  'latencyBudget',
  'maxRefreshes',
] satisfies SettingName[];

/** The same backend, but each request that may have changed a cohort is followed through. */
export function following(backend: Backend, options: CallOptions): Backend {
  const run: Backend['run'] = async (request, how) => {
    if (request.action === 'verify' || request.action === 'dry-run') return backend.run(request, how);
    const follow = (): ReturnType<typeof followThrough> => followThrough(backend, [request.cohort], options);
    const result = await backend.run(request, how).catch(async (error: unknown) => {
      // It may have promoted a version before it failed, such as that of an unfinished move.
      if (isError(error, 'SourceUnreadable', 'SourceInvalid', 'SourceTooLarge', 'SourceTooOld', 'NotKept'))
        await follow();
      throw error;
    });
    const { results, problems } = await follow();
    const followed = results.map(({ cohort, action, size, added, removed }) => ({
      cohort,
      action,
      size,
      added,
      removed,
    }));
    return {
      ...result,
      ...(followed.length > 0 && { followed }),
      ...(problems.length > 0 && { notFollowed: problems }),
    };
  };
  return { ...backend, run };
}

/** Gives the results of the cohorts that changed, and a sentence for each that could not follow. */
export async function followThrough(
  backend: Backend,
  of: string[],
  { settings: given = {}, hashKey }: CallOptions,
): Promise<{ results: Result[]; problems: string[] }> {
  const settings = Object.fromEntries(Object.entries(given).filter(([name]) => PASSED_ON.includes(name)));
  const results: Result[] = [];
  const problems = new Set<string>();
  const noteFailure = (subject: string) => (error: unknown) => {
    if (!(error instanceof CohortSyncError)) throw error;
    problems.add(`${subject} not followed. ${error.message}`);
  };
  for (const except: string[] = []; ; ) {
    const behind = await backend
      .admin({ operation: 'behind', of, except })
      .catch(noteFailure('Any computed cohorts have'));
    if (!behind?.due.length) return { results, problems: [...problems, ...(behind?.problems ?? [])] };
    except.push(...behind.due);
    await mapAtOnce(behind.due, resolveSettings(settings).maxRefreshes, async (cohort) => {
      const request: Request = { cohort, action: 'reconcile', automatic: true, hashKey, settings };
      const result = await backend.run(request).catch(noteFailure(`Cohort ${quoted(cohort)} has`));
      if (result?.outcome === 'promoted' || result?.earlier) results.push(result);
      if (result?.outcome === 'held') problems.add(describeHold(result));
      else if (result?.reason) problems.add(`Cohort ${quoted(cohort)} has not followed. ${result.reason}`);
    });
  }
}

/** Splits items into stages, so that each cohort comes after its inputs. Those of a cycle come last. */
export function inStages<Item extends { readonly cohort: string }>(
  items: readonly Item[],
  inputsOf: (item: Item) => readonly string[],
): Item[][] {
  const cohorts = new Set(items.map(({ cohort }) => cohort));
  const later = items.filter((item) => inputsOf(item).some((input) => cohorts.has(input)));
  if (later.length === 0 || later.length === items.length) return [[...items]];
  return [items.filter((item) => !later.includes(item)), ...inStages(later, inputsOf)];
}
