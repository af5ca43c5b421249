import { maskErased } from '../../activity/masking.js';
import type { StepContext } from '../../engine/context.js';
import { KEEPERS_OF_IDS } from '../../engine/sweep.js';
import { purgeCohorts } from '../../erasure/pass.js';
import { erasePeople, removeStrays, unerasePeople } from '../../erasure/people.js';
import { restorePart, savePart } from '../../erasure/saved.js';
import type { ErasureCall, ErasureReplies } from '../../erasure/schema.js';
import { findSpellings } from '../../erasure/spellings.js';
import { requireCohortOfType } from '../../erasure/target.js';
import { peopleOf, schemeProblems } from '../../schemes/erased.js';
import { mendIfAble, requireDecisions, requireNoLoss } from '../../vault/gate.js';
import type { Decide } from './noting.js';

/** Ids reach a deployment only here, and never in an execution's input, which AWS keeps. */
export async function answerErasureCall(
  call: ErasureCall,
  context: StepContext,
  decide: Decide,
): Promise<ErasureReplies[keyof ErasureReplies]> {
  const { store } = context;
  const changingList = <T>(change: () => Promise<T>): Promise<T> => decide({ kind: 'erased' }, change);
  switch (call.operation) {
    case 'requireCohortOfType':
      await mendIfAble(context);
      return requireCohortOfType(context, call.groupType).then(() => null);
    case 'erase':
      return changingList(async () => erasePeople(store, await peopleOf(store, call)));
    case 'findSpellings':
      return findSpellings(context, call.groupType, call.from);
    case 'unerase':
      return changingList(async () => unerasePeople(store, await peopleOf(store, call)));
    case 'purge':
      await requireDecisions(context);
      return purgeCohorts(call.pass, context, KEEPERS_OF_IDS);
    case 'removeStrays':
      // Keeping everything also takes the ids out of the vault.
      return decide({ kind: 'all' }, async () => {
        await removeStrays(store, await peopleOf(store, call));
        await maskErased(store);
        return null;
      });
    case 'saveErasures':
      await requireNoLoss(store);
      return savePart(store, call.part);
    case 'restoreErasures':
      return changingList(() => restorePart(store, call.part));
    case 'endRestore':
      return decide({ kind: 'all' }, () => maskErased(store).then(() => schemeProblems(store)));
  }
}
