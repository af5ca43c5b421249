import { SingleBar } from 'cli-progress';
import prettyBytes from 'pretty-bytes';
import { formatCount } from '../../contract/figures.js';
import type { Phase, Progress } from '../client/progress.js';

const PLAIN_LINE_GAP_MS = 5000;

const LABELS: Readonly<Record<Phase, string>> = {
  planning: 'Planning',
  queued: 'Waiting for its turn',
  reading: 'Reading',
  scanning: 'Scanning the index',
  checking: 'Comparing',
  applying: 'Applying',
};

/** A bar on a terminal, and a line now and then anywhere else. Both go to stderr. */
export class ProgressDisplay {
  #phase: Phase | undefined;
  #waitingFor: string | undefined;
  #hasBackedOff = false;
  #startedAt = 0;
  #printedAt = 0;
  #bar: SingleBar | undefined;

  update({ phase, percent, done, total, slowed, waitingFor }: Progress): void {
    this.#explain(waitingFor);
    if (phase !== this.#phase) this.#begin(phase);
    // The first time, the next plain line does not wait for its turn.
    if (slowed && !this.#hasBackedOff) this.#printedAt = Number.NEGATIVE_INFINITY;
    this.#hasBackedOff ||= Boolean(slowed);
    const note = slowed ? ', slowed down because Redis is busy' : '';
    if (done !== undefined) this.#show(phase, done, total, () => this.#detail(phase, done, total) + note);
    else if (percent !== undefined) this.#show(phase, percent, 100, () => `${percent}%`);
  }

  /** Clears the bar, so that a line can be printed. The next update draws it again. */
  stop(): void {
    if (!this.#bar) return;
    this.#bar.stop();
    this.#bar = this.#phase = undefined;
  }

  #explain(waitingFor: string | undefined): void {
    if (waitingFor === undefined || waitingFor === this.#waitingFor) return;
    this.#waitingFor = waitingFor;
    this.stop();
    console.error(`Waiting for ${waitingFor}.`);
  }

  #show(phase: Phase, done: number, total: number | undefined, detail: () => string): void {
    if (this.#bar) {
      this.#bar.setTotal(total || Number.POSITIVE_INFINITY);
      this.#bar.update(done, { detail: detail() });
    } else if (phase !== 'queued' && performance.now() - this.#printedAt >= PLAIN_LINE_GAP_MS) {
      this.#printedAt = performance.now();
      console.error(`${LABELS[phase]}: ${detail()}`);
    }
  }

  #begin(phase: Phase): void {
    this.stop();
    this.#phase = phase;
    this.#startedAt = this.#printedAt = performance.now();
    if (!process.stderr.isTTY) {
      console.error(`${LABELS[phase]}...`);
      return;
    }
    const format = phase === 'queued' ? LABELS[phase] : `${LABELS[phase]} [{bar}] {detail}`;
    this.#bar = new SingleBar({ format, barsize: 24, clearOnComplete: true, linewrap: true });
    this.#bar.start(1, 0, { detail: '' });
  }

  #detail(phase: Phase, done: number, total: number | undefined): string {
    const rate = done / Math.max((performance.now() - this.#startedAt) / 1000, 0.1);
    const unit = phase === 'checking' ? 'buckets' : 'ids';
    const amount = (value: number): string =>
      phase === 'reading' ? prettyBytes(value) : `${formatCount(value)} ${unit}`;
    if (!total) return `${amount(done)}, ${amount(rate)}/s`;
    const left = rate > 0 ? `, ${Math.ceil((total - done) / rate)} s left` : '';
    return `${Math.floor((100 * done) / total)}%, ${amount(rate)}/s${left}`;
  }
}
