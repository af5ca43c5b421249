import type { StepContext } from '../../engine/context.js';
import { KEEPERS_OF_IDS } from '../../engine/sweep.js';
import { purgeCohorts } from '../../erasure/pass.js';
import { erasePeople, removeStrays, unerasePeople } from '../../erasure/people.js';
import { endRestore, restorePart, savePart } from '../../erasure/saved.js';
import type { ErasureCall, ErasureReplies } from '../../erasure/schema.js';
import { findSpellings } from '../../erasure/spellings.js';
import { requireCohortOfType } from '../../erasure/target.js';
import { peopleOf, schemeProblems } from '../../schemes/erased.js';

/** Ids reach a deployment only here, and never in an execution's input, which AWS keeps. */
export async function answerErasureCall(
  call: ErasureCall,
  context: StepContext,
): Promise<ErasureReplies[keyof ErasureReplies]> {
  const { store } = context;
  switch (call.operation) {
    case 'requireCohortOfType':
      return requireCohortOfType(context, call.groupType).then(() => null);
    case 'erase':
      return erasePeople(store, await peopleOf(store, call));
    case 'findSpellings':
      return findSpellings(context, call.groupType, call.from);
    case 'unerase':
      return unerasePeople(store, await peopleOf(store, call));
    case 'purge':
      return purgeCohorts(call.pass, context, KEEPERS_OF_IDS);
    case 'removeStrays':
      return removeStrays(store, await peopleOf(store, call)).then(() => null);
    case 'saveErasures':
      return savePart(store, call.part);
    case 'restoreErasures':
      return restorePart(store, call.part);
    case 'endRestore':
      return endRestore(store, call.revision).then(() => schemeProblems(store));
  }
}
