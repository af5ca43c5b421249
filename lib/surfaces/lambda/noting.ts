// What the activity says of each call that decides something.

import { type Act, about, noteActivity } from '../../activity/note.js';
import type { StepContext } from '../../engine/context.js';
import type { Unkept } from '../../vault/board.js';
import { deciding } from '../../vault/keep.js';
import type { AdminCall } from './schema.js';

const PIN_ACTIONS = { in: 'add', out: 'remove', none: 'unpin' } as const;

/** Makes the decision that a call asks for, notes it, and resolves once both are kept. */
export type Decide = <T>(item: Unkept, change: () => Promise<T>) => Promise<T>;

export function deciderOf(call: AdminCall, context: StepContext): Decide {
  return (item, change) =>
    deciding(context, item, async () => {
      const reply = await change();
      await noteCall(call, context);
      return reply;
    });
}

export async function noteCall(call: AdminCall, { store }: StepContext): Promise<void> {
  const act = actOf(call);
  if (act) await noteActivity(store, { ...act, by: call.by, reason: call.reason });
}

function actOf(call: AdminCall): Act | undefined {
  switch (call.operation) {
    case 'changePins': {
      const span = typeof call.for === 'number' ? `${call.for} seconds` : call.for;
      const end = span ? ` for ${span}` : call.until && ` until ${call.until}`;
      return { cohort: call.cohort, action: PIN_ACTIONS[call.pin], ...about(call.ids, end) };
    }
    case 'setPaused':
      return { cohort: call.cohort, action: call.paused ? 'pause' : 'resume' };
    case 'erase':
    case 'unerase':
      return { action: call.operation, ...about(call.ids, ` of group type ${call.groupType}`) };
    case 'endRestore':
      return { action: 'restore', detail: 'the list of erased ids' };
    case 'restore':
      return {
        action: 'restore',
        detail: call.acceptLoss ? 'accepting a loss' : call.from && `from ${call.from}`,
      };
    default:
      return undefined;
  }
}
