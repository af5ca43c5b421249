// A pause stops a cohort's automatic refreshes. One that is already running goes on.

import type { Draft } from '../core/record.js';
import { WITH_ALL } from './schema.js';

/** It takes the place of a pause of all, so that it stays when that is lifted. */
export function pause(record: Draft, now: number): void {
  if (!record.paused || record.paused.reason === WITH_ALL)
    record.paused = { reason: 'someone paused it', at: now };
}

export function resume(record: Draft): void {
  record.paused = undefined;
}

/** Says whether it changed anything. */
export function pauseWithAll(record: Draft, now: number): boolean {
  if (record.paused) return false;
  record.paused = { reason: WITH_ALL, at: now };
  return true;
}

/** Says whether it changed anything. */
export function resumeWithAll(record: Draft): boolean {
  if (record.paused?.reason !== WITH_ALL) return false;
  resume(record);
  return true;
}
