import { createContext, Script } from 'node:vm';
import { CohortSyncError } from '../contract/errors.js';
import type { SampleLine } from './odd-rows.js';

/** What matching may take in all. A sound pattern needs a thousandth of it. */
const GRACE_MS = 2000;
const MS_FOR_EACH_ID = 0.1;

/** Only a script can be stopped in the middle of a match. */
let timed: { script: Script; context: { work?: () => number } } | undefined;

/** Checks ids against `--id-pattern`, a chunk at a time. */
export class IdPattern {
  private readonly pattern: RegExp;
  private waiting: SampleLine[] = [];
  /** Time that is not used is not saved up, so no match can hold the process for long. */
  private msLeft = GRACE_MS;

  constructor(source: string) {
    this.pattern = new RegExp(`^(?:${source})$`, 'u');
  }

  add(text: string, line: number): void {
    this.waiting.push({ line, text });
  }

  /** Among the ids added since the last call. */
  firstMismatch(): SampleLine | undefined {
    const { waiting, pattern } = this;
    if (waiting.length === 0) return undefined;
    this.waiting = [];
    timed ??= { script: new Script('work()'), context: createContext() };
    timed.context.work = () => waiting.findIndex(({ text }) => !pattern.test(text));
    const allowed = this.msLeft + waiting.length * MS_FOR_EACH_ID;
    const start = performance.now();
    try {
      return waiting[timed.script.runInContext(timed.context, { timeout: Math.ceil(allowed) })];
    } catch (cause) {
      const message = `--id-pattern took more than ${GRACE_MS / 1000} s, and ${MS_FOR_EACH_ID} ms for each id. Remove any repeat inside a repeat, as in (a+)+.`;
      throw new CohortSyncError('InvalidRequest', message, { cause });
    } finally {
      this.msLeft = Math.min(GRACE_MS, Math.max(1, allowed - (performance.now() - start)));
    }
  }
}
