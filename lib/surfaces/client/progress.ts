import { sum } from '../../contract/figures.js';
import type { ProgressReport } from '../../engine/context.js';

export type Phase = ProgressReport['phase'];

/** How far a request has come. A deployment tells only the phase and the percentage. */
export interface Progress {
  readonly cohort: string;
  readonly phase: Phase;
  /** Of this phase, where its total is known. */
  readonly percent?: number | undefined;
  /** Bytes while `reading`, buckets while `checking`, and otherwise ids. */
  readonly done?: number | undefined;
  readonly total?: number | undefined;
  /** It is giving way to a busy server. */
  readonly slowed?: boolean | undefined;
  /** What it waits for, and until when. */
  readonly waitingFor?: string | undefined;
}

/** Adds up the reports of a request's partitions. */
export function summing(
  cohort: string,
  onProgress: (progress: Progress) => void,
): (report: ProgressReport) => void {
  const parts = new Map<number, number>();
  const slowed = new Set<number>();
  let current: Phase | undefined;

  return ({ phase, done: ofPart, total, part = 0, waitingFor, backingOff }) => {
    if (phase !== current) {
      current = phase;
      parts.clear();
      slowed.clear();
    }
    if (backingOff !== undefined) return void slowed[backingOff ? 'add' : 'delete'](part);
    // A partition's own worker knows better than the record that the others report from.
    parts.set(part, phase === 'applying' ? Math.max(ofPart, parts.get(part) ?? 0) : ofPart);
    const done = sum([...parts.values()]);
    const percent = total ? Math.floor((100 * done) / total) : undefined;
    onProgress({ cohort, phase, percent, done, total, slowed: slowed.size > 0, waitingFor });
  };
}
