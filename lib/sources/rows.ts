import { idProblem, MAX_ID_BYTES } from '../blocks/id.js';
import { CohortSyncError, excerpt } from '../contract/errors.js';
import { describeScheme } from '../contract/id-scheme.js';
import { LINES_NAMED, type Notes, type Remark } from '../contract/notes.js';
import type { SkipCause } from '../contract/remarks.js';
import { quoting, type Wording } from '../contract/wording.js';
import { IdPattern } from './id-pattern.js';
import { TRAITS, UNCHECKED } from './id-traits.js';
import { MAX_ROW_BYTES, MAX_ROWS } from './limits.js';
import { type Doubt, type LineTally, lineText, OddRows, type Trust } from './odd-rows.js';
import type { IdSink, ReadContext } from './reading.js';
import { SchemeFilter } from './scheme-filter.js';

const encoded = Buffer.alloc(MAX_ID_BYTES);

/** Accounts for every row of one file: hands ids to the sink, counts the rest, and says where a fault is. */
export class Rows {
  readonly file: string;
  count = 0;
  empty = 0;
  /** The line or row being read, from 1. Zero when a fault would belong to the file as a whole. */
  position = 0;
  unit: 'line' | 'row' = 'line';
  /** Where the ids are, once that is known. */
  column: Notes['column'];
  /** The line being read is the last and has no line ending, as in a file that is cut off. */
  endsAbruptly = false;
  /** What the cohort's ids identify, if that is known. */
  readonly groupType: string | undefined;
  readonly isErasure: boolean;
  /** Stand-ins for cells that cannot be ids, each with what is wrong. They hold a control character. */
  faults: ReadonlyMap<string, string> | undefined;
  readonly odd: OddRows;
  private readonly skipped = new Map<SkipCause, LineTally>();
  private isExact = false;
  private pattern: IdPattern | undefined;
  private readonly onQuote: ReadContext['onQuote'];
  private readonly sink: IdSink;
  private readonly filter: SchemeFilter;
  private readonly signal: AbortSignal;
  private readonly allowance: number;

  constructor(file: string, context: ReadContext, rowsOfEarlierFiles: number) {
    this.file = file;
    this.groupType = context.groupType;
    this.isErasure = context.isErasure ?? false;
    this.odd = new OddRows({ mindsCase: context.converter?.scheme.lowercase === false });
    this.sink = context.sink;
    this.filter = new SchemeFilter(this, context);
    this.onQuote = context.onQuote;
    this.signal = context.signal;
    this.allowance = MAX_ROWS - rowsOfEarlierFiles;
  }

  /** Every id must match. None is then reported as odd, because the user has said what ids look like. */
  requirePattern(source: string): void {
    this.pattern = new IdPattern(source);
  }

  trust(reason: Trust): void {
    this.odd.trust ??= reason;
  }

  /** For a table: the heading of its ids, or whether its first row could still be one. */
  expectHeading(heading: string | undefined, isOpen: boolean): void {
    if (heading) this.odd.watchFor(heading);
    this.odd.mayOpenWithHeading = isOpen;
  }

  /** Whether ids that `odd` finds ordinary need no other look, so that `addRun` may be used. */
  get takesRuns(): boolean {
    return this.sink.addPacked !== undefined && this.pattern === undefined && this.filter.passesAsIs;
  }

  /** Takes the ordinary ids of the next rows, which `odd` has counted. */
  addRun(packed: Buffer, count: number): void {
    this.sink.addPacked!(packed);
    this.count += count;
    this.position += count;
  }

  /** Takes an id that the caller has found valid, with the `TRAITS` of all its bytes. */
  addValid(bytes: Uint8Array, start: number, end: number, traits: number): void {
    if (this.filter.takesAsMarked(bytes, start, end)) return;
    if (this.pattern === undefined) {
      const verdict = this.odd.see(bytes, start, end, traits, this.position, this.isExact);
      if (verdict !== undefined) return this.leaveOut(verdict, lineText(bytes, start, end));
    } else this.pattern.add(lineText(bytes, start, end), this.position);
    this.filter.add(bytes, start, end);
  }

  /** Takes a value that the file itself marks as exact text. */
  addExact(id: string): void {
    this.isExact = true;
    this.addText(id);
    this.isExact = false;
  }

  /** Worded to follow "has ". */
  describeIds(): string {
    return this.filter.hashedIn
      ? `ids that are ${describeScheme(this.filter.hashedIn)}`
      : 'no heading of hashed ids';
  }

  addBytes(bytes: Uint8Array, start: number = 0, end: number = bytes.length): void {
    if (start === end) return this.addEmpty();
    let traits = end - start > MAX_ID_BYTES ? UNCHECKED : 0;
    for (let at = start; at < end; at++) traits |= TRAITS[bytes[at]!]!;
    const problem = traits & UNCHECKED && idProblem(bytes, start, end);
    if (!problem) return this.addValid(bytes, start, end, traits);
    throw this.badId(Buffer.from(bytes.subarray(start, Math.min(end, start + 256))).toString(), problem);
  }

  addText(id: string): void {
    // Copying printable ASCII by hand is several times faster than a call into the encoder for each id.
    let length = 0;
    let traits = 0;
    for (const most = Math.min(id.length, MAX_ID_BYTES); length < most; length++) {
      const code = id.charCodeAt(length);
      if (code < 0x20 || code > 0x7e) break;
      encoded[length] = code;
      traits |= TRAITS[code]!;
    }
    if (length === id.length) return length > 0 ? this.addValid(encoded, 0, length, traits) : this.addEmpty();
    if (/\p{Surrogate}/u.test(id)) throw this.badId(id, 'holds half of a surrogate pair');
    this.addBytes(Buffer.from(id));
  }

  addEmpty(): void {
    this.count++;
    this.empty++;
  }

  /** Accounts for a line that is not a row. */
  skip(cause: SkipCause, line: number, text: string): void {
    const tally = this.skipped.get(cause) ?? { count: 0, first: [] };
    this.skipped.set(cause, tally);
    if (tally.count++ < LINES_NAMED) tally.first.push({ line, text });
  }

  /** Call once, after the last row. */
  notes(): Notes {
    const { file, column } = this;
    const doubt = this.odd.doubt();
    if (doubt) throw this.doubted(doubt);
    if (this.filter.hashesAgain) this.odd.noteAll('hashed');
    const remark = ([cause, { count, first }]: [string, LineTally]): Remark => {
      for (const { line, text } of first) this.onQuote?.({ file, line, text: excerpt(text) });
      return { cause, count, file, lines: first.map(({ line }) => line) };
    };
    return { column, skipped: [...this.skipped].map(remark), odd: [...this.odd.finish()].map(remark) };
  }

  /** Await this after each chunk. */
  async pause(): Promise<void> {
    this.expect(0);
    const mismatch = this.pattern?.firstMismatch();
    if (mismatch) {
      this.position = mismatch.line;
      throw this.invalid(
        quoting`the id ${excerpt(mismatch.text)} does not match --id-pattern. Correct the export or the pattern.`,
      );
    }
    await this.sink.drain();
    this.signal.throwIfAborted();
  }

  /** Refuses at once if so many more rows would pass the limit. */
  expect(more: number): void {
    if (this.count + more <= this.allowance) return;
    const limit = MAX_ROWS.toLocaleString('en-US');
    throw new CohortSyncError(
      'SourceTooLarge',
      `${this.file} takes the source past the limit of ${limit} rows. Export each member once, or split the cohort.`,
    );
  }

  invalid(problem: Wording, place: string = this.place()): CohortSyncError {
    return new CohortSyncError('SourceInvalid', quoting`${place}: ${problem}`);
  }

  tooLong(
    advice: string = 'Look for an unclosed quote or missing line breaks, or export fewer columns.',
  ): CohortSyncError {
    return new CohortSyncError(
      'SourceTooLarge',
      `${this.place()}: the row is longer than the limit of ${MAX_ROW_BYTES >> 20} MB. ${advice}`,
    );
  }

  private leaveOut(verdict: 'empty' | 'header' | Doubt, text: string): void {
    if (verdict === 'empty') this.addEmpty();
    else if (verdict === 'header') this.skip('header', this.position, text);
    else throw this.doubted(verdict);
  }

  private doubted({ line, text, problem }: Doubt): CohortSyncError {
    this.position = line;
    return this.invalid(
      quoting`${excerpt(text, 'the value')} ${problem}. If such values really are ids, say what ids look like with --id-pattern.`,
    );
  }

  private badId(id: string, problem: string): CohortSyncError {
    const fault = this.faults?.get(id);
    if (fault) return this.invalid(fault);
    const advice = id.slice(0, 2).includes('\0')
      ? 'If the file is UTF-16, pass --encoding utf-16le.'
      : 'Correct the export.';
    return this.invalid(quoting`the id ${excerpt(id)} ${problem}. ${advice}`);
  }

  private place(): string {
    return this.position > 0 ? `${this.file}, ${this.unit} ${this.position}` : this.file;
  }
}
