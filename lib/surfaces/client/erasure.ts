import { foldCase } from '../../blocks/caseless.js';
import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import { formatCount, sum } from '../../contract/figures.js';
import type { GcReport } from '../../contract/gc.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import { parseInput } from '../../contract/parse.js';
import { maxSourcesOf, resolveSettings } from '../../contract/settings.js';
import type { ErasureReplies, SpellingsPage } from '../../erasure/schema.js';
import {
  type ErasureReceipt,
  MAX_ERASED_AT_ONCE,
  type PurgePass,
  purgePassSchema,
  SAVED_PARTS,
  type SavedErasures,
  type SavedPart,
  savedErasuresSchema,
} from '../../erasure/schema.js';
import type { GivenIds } from '../../schemes/stored-ids.js';
import type { Backend } from './backend.js';
import { messageOf } from './each.js';
import { inCalls, type ListedIds, listIds } from './listed-ids.js';
import type { EraseOptions } from './options.js';

/** One round of requests is usually all. More are for what raced with it, or was found after a loss. */
const MAX_ROUNDS = 6;
const PROBLEMS_SHOWN = 5;

/** The steps of an erasure. Each can be repeated, so one that is cut short is finished by running it again. */
export class Eraser {
  readonly #backend: Backend;
  readonly #options: EraseOptions;
  readonly #deepGc: () => Promise<GcReport>;

  constructor(backend: Backend, options: EraseOptions, deepGc: () => Promise<GcReport>) {
    this.#backend = backend;
    this.#options = options;
    this.#deepGc = deepGc;
  }

  async erase(listed: ListedIds): Promise<ErasureReceipt> {
    const { ids, ...call } = await this.#read(listed);
    if (!this.#options.force)
      await this.#backend.admin({ operation: 'requireCohortOfType', groupType: call.groupType });
    await this.#options.confirm?.(ids.length);
    const replies: ErasureReplies['erase'][] = [];
    for (const some of inCalls(ids))
      replies.push(await this.#backend.admin({ operation: 'erase', ...call, ids: some }));
    const total = (field: 'changed' | 'memberships' | 'hiddenSpellings'): number =>
      sum(replies.map((reply) => reply[field]));
    const others = replies.some((reply) => reply.hasOtherSpellings)
      ? await this.#otherSpellings(call.groupType, ids)
      : [];
    const matched = new Set(others.map(foldCase));

    const cohorts = await this.#purge(
      call.groupType,
      replies.some((reply) => reply.hasOrphans),
    );
    for (const some of inCalls(ids))
      await this.#backend.admin({ operation: 'removeStrays', ...call, ids: some });
    // Redis may have gone back meanwhile, to versions that still have them.
    if (cohorts > 0) await this.#purge(call.groupType);
    return {
      groupType: call.groupType,
      ids: ids.length,
      changed: total('changed'),
      cohorts,
      memberships: total('memberships') + others.length,
      unmatched: replies.flatMap((reply) => reply.unmatched).filter((id) => !matched.has(foldCase(id)))
        .length,
      hiddenSpellings: total('hiddenSpellings') || undefined,
      time: new Date().toISOString(),
    };
  }

  async unerase(listed: ListedIds): Promise<ErasureReceipt> {
    const { ids, ...call } = await this.#read(listed);
    // Half an erasure would leave history wrong about these ids.
    await this.#purge(call.groupType);
    let changed = 0;
    for (const some of inCalls(ids))
      changed += await this.#backend.admin({ operation: 'unerase', ...call, ids: some });
    return { groupType: call.groupType, ids: ids.length, changed, time: new Date().toISOString() };
  }

  async save(): Promise<SavedErasures> {
    const parts: SavedPart[] = [];
    for (let part = 0; part < SAVED_PARTS; part++)
      parts.push(await this.#backend.admin({ operation: 'saveErasures', part }));
    return parts.every(({ revision }) => revision === parts[0]!.revision)
      ? { erasures: 1, parts }
      : this.save();
  }

  /** Gives how many ids it added. */
  async restore(saved: SavedErasures | undefined): Promise<number> {
    const { parts = [] } = parseInput(savedErasuresSchema.optional(), saved, 'The saved list') ?? {};
    let added = 0;
    for (const part of parts) added += await this.#backend.admin({ operation: 'restoreErasures', part });
    const problems = await this.#backend.admin({ operation: 'endRestore' });
    // Redis may have lost data, so keys may be left that nothing lists any more.
    await this.#purge(undefined, true).catch((error: unknown) => {
      if (!(error instanceof ErasureUnfinished)) throw error;
      problems.push(...error.problems);
    });
    if (problems.length > 0)
      throw new ErasureUnfinished(problems, 'The list is in force again, but its ids may still be members.');
    return added;
  }

  async #read(listed: ListedIds): Promise<GivenIds & { groupType: string; lowercase: boolean | undefined }> {
    const tooMany = (): Error =>
      new CohortSyncError(
        'SourceTooLarge',
        `At most ${formatCount(MAX_ERASED_AT_ONCE)} ids are taken at once.`,
      );
    const given = await listIds(listed, {
      ...this.#options,
      isErasure: true,
      most: MAX_ERASED_AT_ONCE,
      tooMany,
    });
    if (given.ids.length === 0)
      throw new CohortSyncError('SourceInvalid', 'The list has no ids, so nothing was changed.');
    const { groupType = DEFAULT_GROUP_TYPE, lowercase } = this.#options;
    return { ...given, groupType, lowercase };
  }

  /** One for each membership of these people in a spelling that was not looked up. */
  async #otherSpellings(groupType: string, ids: readonly string[]): Promise<string[]> {
    const people = new Set(ids.map(foldCase));
    const lookedUp = new Set(ids.flatMap((id) => [id, id.toUpperCase()]));
    let others: string[] = [];
    let from: SpellingsPage['next'];
    do {
      const page = await this.#backend.admin({ operation: 'findSpellings', groupType, from });
      others = others.concat(page.ids.filter((id) => people.has(foldCase(id)) && !lookedUp.has(id)));
      from = page.next;
    } while (from);
    return others;
  }

  /** Gives how many cohorts there are, once none of them holds an erased id. */
  async #purge(groupType: string | undefined, hasOrphans = false): Promise<number> {
    const failed = new Map<string, string>();
    let gcProblems: string[] | undefined;
    for (let round = 1; ; round++) {
      let pass: PurgePass = parseInput(purgePassSchema, { groupType, hasOrphans }, 'The request');
      do pass = await this.#backend.admin({ operation: 'purge', pass });
      while (pass.more);

      const due = pass.pending.filter((cohort) => !failed.has(cohort));
      if (due.length > 0 && round < MAX_ROUNDS) await this.#reconcile(due, failed);
      // Its scan also finds the cohorts that a lost registry no longer lists.
      else if ((pass.hasOrphans || pass.cohorts === 0) && !gcProblems)
        gcProblems = (await this.#deepGc()).problems;
      else {
        const causeOf = (cohort: string): string =>
          `Cohort ${quoted(cohort)}: ${failed.get(cohort) ?? 'It keeps changing.'}`;
        const problems = [...pass.problems, ...pass.pending.map(causeOf), ...(gcProblems ?? [])];
        if (problems.length > 0) throw new ErasureUnfinished(problems);
        return pass.cohorts;
      }
    }
  }

  /** One cohort's failure does not stop the others. */
  async #reconcile(cohorts: readonly string[], failed: Map<string, string>): Promise<void> {
    const { settings, signal } = this.#options;
    // A cohort that is reading its source keeps its edit waiting, and those must not be all that are begun.
    const resolved = resolveSettings(settings);
    await mapAtOnce(cohorts, maxSourcesOf(resolved) + resolved.maxRefreshes, async (cohort) => {
      await this.#backend
        .run({ cohort, action: 'reconcile', keepContent: true, settings })
        .catch((error: unknown) => failed.set(cohort, messageOf(error, signal)));
    });
  }
}

class ErasureUnfinished extends CohortSyncError {
  readonly problems: readonly string[];

  constructor(problems: readonly string[], headline = 'An erasure is not finished.') {
    const more = problems.length - PROBLEMS_SHOWN;
    const lines = [
      ...problems.slice(0, PROBLEMS_SHOWN),
      ...(more > 0 ? [`And ${formatCount(more)} more.`] : []),
    ];
    super('WrongState', `${headline} Mend these, and run it again.\n${lines.join('\n')}`);
    this.problems = problems;
  }
}
