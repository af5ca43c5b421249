// Noting a change. Whoever makes it does so before it is kept, so that the vault gets both together.

import { createHash } from 'node:crypto';
import { counted } from '../contract/figures.js';
import type { Attribution } from '../contract/labels.js';
import type { Job } from '../contract/steps.js';
import { newId } from '../core/record.js';
import type { Push } from '../pushes/schema.js';
import type { Redefinition } from '../store/defining.js';
import type { Store } from '../store/store.js';
import { appendEntry } from './log.js';
import { amongIds, keepingErasedMasked, masked } from './masking.js';
import { ACTORS, type ActivityAction } from './schema.js';

export interface Act extends Attribution {
  readonly cohort?: string | undefined;
  readonly action: ActivityAction;
  readonly detail?: string | undefined;
  /** Those that it is about, which its reason must not name. */
  readonly ids?: readonly string[] | undefined;
  /** The same in each retry of the change. */
  readonly request?: string | undefined;
  /** It comes again and again, so one entry counts the repeats. */
  readonly isRoutine?: boolean | undefined;
}

/** Gives whether it made a new entry. */
export function noteActivity(store: Store, act: Act): Promise<boolean> {
  const { cohort, action, detail, isRoutine: folds = false } = act;
  const token = hashOf(act.request ?? newId());
  const append = (reason?: string): Promise<boolean> => {
    const deed = { action, by: act.by || ACTORS.unknown, reason, detail };
    return appendEntry(store, cohort, { name: folds ? hashOf([cohort, deed]) : token, token, deed, folds });
  };
  const { reason, ids = [] } = act;
  if (!reason) return append();
  const isOwnId = amongIds(ids);
  return keepingErasedMasked(store, cohort, (isErasedId) =>
    append(masked(reason, (text) => isOwnId(text) || isErasedId(text))),
  );
}

/**
 * For a request that is about to change the index, so one that dies half way is listed too. A reconcile only carries
 * out what has been noted already, unless it releases something that was held.
 */
export async function noteRequest(store: Store, job: Job): Promise<void> {
  const { id: request, cohort, by, reason, automatic, force, to } = job;
  const action = actionOf(job);
  const detail = job.accept
    ? `version ${job.accept}`
    : force
      ? 'forced'
      : to
        ? `to version ${to}`
        : undefined;
  const who = by ?? (automatic ? ACTORS.schedule : undefined);
  if (action)
    await noteActivity(store, { cohort, action, by: who, reason, detail, request, isRoutine: automatic });
}

function actionOf({ action, accept, force, content }: Job): ActivityAction | undefined {
  if (action === 'verify' || action === 'dry-run') return undefined;
  if (accept) return 'accept';
  if (action === 'reconcile') return force ? 'apply' : undefined;
  return content?.kind === 'host' ? 'adopt' : action;
}

/** Gives whether it made a new entry, which in a steady stream only the first does. */
export function notePush(store: Store, { cohort, by, reason, add, remove }: Push): Promise<boolean> {
  return noteActivity(store, {
    cohort,
    action: 'apply',
    by,
    reason,
    ids: [...add, ...remove],
    isRoutine: true,
  });
}

export async function noteRedefinitions(
  store: Store,
  redefinitions: readonly Redefinition[],
  { by = ACTORS.config, reason }: Attribution = {},
): Promise<void> {
  for (const { cohort, changed } of redefinitions)
    if (changed.length > 0)
      await noteActivity(store, { cohort, action: 'define', by, reason, detail: changed.join(', ') });
}

/** An act that is about these ids, and says only how many they are. */
export function about(ids: readonly string[], more = ''): Pick<Act, 'ids' | 'detail'> {
  return { ids, detail: counted(ids.length, 'id') + more };
}

function hashOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
