import type { StepContext } from '../../engine/context.js';
import { purgeCohorts } from '../../engine/upkeep/purge-cohorts.js';
import {
  countMemberships,
  endRestore,
  listErased,
  peopleOf,
  removeStrays,
  restorePart,
  savePart,
  unlistErased,
} from '../../erasure/people.js';
import type { ErasureCall, ErasureReplies } from '../../erasure/schema.js';

/** Ids reach a deployment only here, and never in an execution's input, which AWS keeps. */
export async function answerErasureCall(
  call: ErasureCall,
  context: StepContext,
): Promise<ErasureReplies[keyof ErasureReplies]> {
  const { store } = context;
  switch (call.operation) {
    case 'erase': {
      const stored = await peopleOf(store, call);
      return { ...(await countMemberships(store, stored)), changed: await listErased(store, stored) };
    }
    case 'unerase':
      return unlistErased(store, await peopleOf(store, call));
    case 'purge':
      return purgeCohorts(call.pass, context);
    case 'removeStrays':
      return removeStrays(store, await peopleOf(store, call)).then(() => null);
    case 'saveErasures':
      return savePart(store, call.part);
    case 'restoreErasures':
      return restorePart(store, call.part);
    case 'endRestore':
      return endRestore(store, call.revision);
  }
}
