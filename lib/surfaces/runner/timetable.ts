import { isFromTheFuture } from '../../contract/spans.js';
import type { Duty } from './duty.js';
import type { Tick } from './ticks.js';

export interface TimetableEntry {
  duty: Duty;
  /** When this copy first looked at the duty as it is defined now, by the server's clock. */
  since?: number;
  /** It has seen a tick with that definition end. */
  settled?: boolean;
  /** Working out a cron's next tick is too slow to repeat for hundreds each second. */
  next?: { after: number; at: number };
}

/** One copy's duties, and when each is due. */
export class Timetable {
  #entries = new Map<string, TimetableEntry>();

  set(duties: readonly Duty[]): void {
    this.#entries = new Map(
      duties.map((duty) => {
        const known = this.#entries.get(duty.name);
        const kept = known?.duty.definition === duty.definition ? known : undefined;
        return [duty.name, { duty, since: kept?.since, settled: kept?.settled }];
      }),
    );
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  /** Every duty with the time of its next tick, the most overdue first. */
  due(ticks: ReadonlyMap<string, Tick>, now: number): { duty: Duty; at: number }[] {
    return [...this.#entries.values()]
      .map((entry) => ({ duty: entry.duty, at: dueAt(entry, ticks.get(entry.duty.name)?.last, now) }))
      .sort((a, b) => a.at - b.at);
  }
}

function dueAt(entry: TimetableEntry, last: Tick['last'], now: number): number {
  const { definition, schedule } = entry.duty;
  entry.since = Math.min(entry.since ?? now, now);
  if (!last) return entry.since;
  // It is due at once, as nobody can tell how long ago that tick really was.
  if (isFromTheFuture(last.at, now)) return now;
  // Only once for each copy, or two with different configs would undo each other without end.
  entry.settled ||=
    definition === undefined || (last.definition === definition && !(last.failed && last.at < entry.since));
  if (!entry.settled) return entry.since;
  if (entry.next?.after !== last.at) entry.next = { after: last.at, at: schedule(last.at) };
  return entry.next.at;
}
