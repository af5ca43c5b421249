import { sum } from '../contract/figures.js';
import { LINES_NAMED } from '../contract/notes.js';
import type { OddCause } from '../contract/remarks.js';
import {
  doubtOf,
  isClosing,
  isLabelled,
  isMissing,
  isMissingWord,
  isSentence,
  isTypeName,
  isWords,
  mayHeadColumn,
  TELLING_WORDS,
} from './doubts.js';
import { AT, DIGIT, LETTER, MARK, SPACE, UNUSUAL } from './id-traits.js';

export interface SampleLine {
  readonly line: number;
  readonly text: string;
}

/** How many lines there are of some sort, and the first few. */
export interface LineTally {
  count: number;
  readonly first: SampleLine[];
}

/** A value for which a file is refused, and why, worded to follow it. */
export interface Doubt extends SampleLine {
  readonly problem: string;
}

/**
 * Why a file's values are ids whatever they look like. `said`: the user or `export` has said so. `typed`: a program
 * gave a bare list of strings, which has no place to say it, so a doubt is only noted.
 */
export type Trust = 'said' | 'typed';

/** A value, and how many ids came before it. */
interface Placed extends SampleLine {
  readonly index: number;
}

const NOTE = 'is not like the ids, and may be a note, a row count, totals or an error message. Remove it';

/** In a tie, the earlier is the likelier to be the ids. */
const KINDS = ['number', 'address', 'code', 'word', 'marked', 'phrase'] as const;
type Kind = (typeof KINDS)[number];
/** Longer ids count as this long. */
const LONGEST = 63;
const LENGTHS = LONGEST + 1;
/** Ids of one length from here up are generated, as UUIDs are, and do not merely happen to agree. */
const SHORTEST_FIXED = 20;
/** After so many ids of one shape that raise no doubt, its spaces or marks are taken to belong to the ids. */
const ENOUGH_TO_TRUST = 1000;

const MOST_FOOTER_LINES = 5;

function kindOf(traits: number): Kind {
  if (traits & SPACE) return 'phrase';
  if (traits & AT) return 'address';
  if (traits & MARK || !(traits & (DIGIT | LETTER))) return 'marked';
  if (!(traits & LETTER)) return 'number';
  return traits & DIGIT ? 'code' : 'word';
}

/** A shape is a kind and a length. By an id's traits, the first shape of its kind. */
export const SHAPES: Uint16Array = Uint16Array.from(
  { length: 256 },
  (_, traits) => KINDS.indexOf(kindOf(traits)) * LENGTHS,
);

/** By an id's traits, how many ids of its shape are searched for doubts. The first few are also remembered. */
export const SEARCHED: Int32Array = Int32Array.from({ length: 256 }, (_, traits) => {
  if (traits & UNUSUAL) return 2 ** 31 - 1;
  return traits & (SPACE | MARK) || !(traits & (DIGIT | LETTER)) ? ENOUGH_TO_TRUST : LINES_NAMED;
});

/** By an id's first byte, a bit for each length at which it could be a telling word. Lengths wrap at 32. */
const OPENINGS = new Int32Array(256);
for (const word of TELLING_WORDS) allow(OPENINGS, word);
// Error values and row counts come in many languages.
for (const mark of Buffer.from('#(')) OPENINGS[mark] = -1;

function allow(openings: Int32Array, word: string): void {
  for (const form of [word.toLowerCase(), word.toUpperCase()]) {
    const bytes = Buffer.from(form);
    openings[bytes[0]!]! |= 1 << bytes.length;
  }
}

const ZERO = 0x30;
const DOT = 0x2e;

function hasZeroFraction(bytes: Uint8Array, start: number, end: number): boolean {
  let at = end - 1;
  while (at > start && bytes[at] === ZERO) at--;
  return at < end - 1 && bytes[at] === DOT;
}

const EMAIL = /^[^\s@]+@[^\s@]+\.\p{L}{2,}$/u;

function hasCapital(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = bytes[at]!;
    if (byte >= 0x41 && byte <= 0x5a) return true;
    if (byte > 0x7f) return /\p{Lu}/u.test(lineText(bytes, start, end));
  }
  return false;
}

function kindAt(shape: number): Kind {
  return KINDS[Math.floor(shape / LENGTHS)]!;
}

/** Judges the values of one file, each by itself and then by the others. An unusual one is noted, and loads. */
export class OddRows {
  trust: Trust | undefined;
  /** Nothing has shown whether the first row is a header. */
  mayOpenWithHeading = false;
  private heading: string | undefined;
  private counts: Int32Array = new Int32Array(KINDS.length * LENGTHS);
  private readonly firstOfShape = new Map<number, Placed[]>();
  private readonly found = new Map<OddCause, LineTally>();
  readonly openings: Int32Array = OPENINGS.slice();
  /** Values that are doubtful in some company. */
  private readonly padded: LineTally = { count: 0, first: [] };
  private readonly labelled: LineTally = { count: 0, first: [] };
  /** Those that were searched, and have spaces but no label. */
  private prose = 0;
  private missingWord: SampleLine | undefined;
  private closing: Placed | undefined;

  readonly mindsCase: boolean;
  private readonly capitalised: LineTally = { count: 0, first: [] };

  /** With `mindsCase`, it also finds the capitals in a list of email addresses. */
  constructor({ mindsCase = false } = {}) {
    this.mindsCase = mindsCase;
  }

  /** Parts that were joined into one file each bring their header. */
  watchFor(heading: string): void {
    this.heading = heading;
    allow(this.openings, heading);
  }

  /** Keeps the counts of shapes in the kernel's memory for a while, so that both can add to them. */
  countingAt<T>(memory: ArrayBufferLike, address: number, work: () => T): T {
    const own = this.counts;
    this.counts = new Int32Array(memory, address, own.length);
    this.counts.set(own);
    try {
      return work();
    } finally {
      own.set(this.counts);
      this.counts = own;
    }
  }

  /** Undefined for an id. An ordinary one is only counted, which kernel/rows.ts does for most of them. */
  see(
    bytes: Uint8Array,
    start: number,
    end: number,
    traits: number,
    line: number,
    isExact: boolean = false,
  ): 'empty' | 'header' | Doubt | undefined {
    const length = end - start;
    const shape = SHAPES[traits]! + (length < LONGEST ? length : LONGEST);
    const isOrdinary =
      this.counts[shape]! >= SEARCHED[traits]! &&
      ((this.openings[bytes[start]!]! >> length) & 1) === 0 &&
      ((traits & LETTER) !== 0 || !hasZeroFraction(bytes, start, end));
    if (
      traits & AT &&
      this.mindsCase &&
      hasCapital(bytes, start, end) &&
      this.capitalised.count++ < LINES_NAMED
    )
      this.capitalised.first.push({ line, text: lineText(bytes, start, end) });
    if (isExact) return undefined;
    if (!isOrdinary) return this.search(shape, { line, text: lineText(bytes, start, end) });
    this.counts[shape]!++;
    return undefined;
  }

  /** For a cause that holds of the file as a whole. */
  noteAll(cause: OddCause): void {
    const first = [...this.firstOfShape.values()].flat();
    if (first.length > 0) this.note(cause, sum([...this.counts]), first);
  }

  /** After the last row: a value that the rest of the file makes doubtful. */
  doubt(): Doubt | undefined {
    if (this.trust) return undefined;
    const because = (row: SampleLine | undefined, problem: string): Doubt | undefined =>
      row && { ...row, problem };
    const total = this.countOf(() => true);
    const [top, next] = this.samples(() => true);
    if (this.missingWord && this.countOf((shape) => kindAt(shape) === 'word') * 2 > total)
      return because(this.missingWord, 'could be an id, or stand for a missing one. Leave such a cell empty');
    if (!top) return undefined;

    const lengths = new Set([...this.firstOfShape.keys()].map((shape) => shape % LENGTHS));
    if (
      this.padded.count * 2 > Math.min(total, ENOUGH_TO_TRUST) ||
      (this.padded.count > 0 && lengths.size === 1)
    )
      return because(this.padded.first[0], 'is padded with spaces, as its column is. Trim it in the query');
    if (this.mayOpenWithHeading && (mayHeadColumn(top.text, next?.text) || this.standsApart(top, total)))
      return because(top, 'could be a heading or an id. Pass --header or --no-header');
    if (this.heading !== undefined && isTypeName(top.text))
      return because(top, "could be the column's type, in a second header. Export one header");
    // Below a header, two words may well be a name.
    if (total === 1 && (this.mayOpenWithHeading ? /\S \S/.test(top.text) : isSentence(top.text)))
      return because(
        top,
        'may be an error message, a row count, or several ids on one line. Write one id a line',
      );
    return because(this.strayNote(total), NOTE);
  }

  /** Call once, after the last row. */
  finish(): ReadonlyMap<OddCause, LineTally> {
    const { count, first: capitalised } = this.capitalised;
    if (capitalised.some(({ text }) => EMAIL.test(text))) this.note('mixed-case', count, capitalised);
    if (this.trust === 'said') return this.found;
    for (const shape of this.strayShapes())
      this.note('shape', this.counts[shape]!, this.firstOfShape.get(shape)!);
    return this.found;
  }

  private search(shape: number, row: SampleLine): ReturnType<OddRows['see']> {
    const { text } = row;
    if (!this.trust) {
      if (text === this.heading) return 'header';
      if (isMissingWord(text)) this.missingWord ??= row;
      if (isMissing(text)) return 'empty';
      const problem = doubtOf(text);
      if (problem) return { ...row, problem };
      if (text !== text.trim()) this.padded.first[Math.min(this.padded.count++, 1)] = row;
      if (isLabelled(text)) this.labelled.first[Math.min(this.labelled.count++, 1)] = row;
      else if (text.includes(' ')) this.prose++;
      if (isClosing(text)) this.closing = { ...row, index: this.countOf(() => true) };
    } else if (this.trust === 'typed' && (isMissing(text) || doubtOf(text))) {
      this.note('doubtful', 1, [row]);
      return undefined;
    }
    if (this.counts[shape]! < LINES_NAMED) {
      const placed = { ...row, index: this.countOf(() => true) };
      this.firstOfShape.set(shape, [...(this.firstOfShape.get(shape) ?? []), placed]);
    }
    this.counts[shape]!++;
    return undefined;
  }

  private countOf(test: (shape: number) => boolean): number {
    return sum([...this.firstOfShape.keys()].filter(test).map((shape) => this.counts[shape]!));
  }

  /** The first few ids of each such shape, in the order of the file. */
  private samples(test: (shape: number) => boolean): Placed[] {
    return [...this.firstOfShape]
      .flatMap(([shape, first]) => (test(shape) ? first : []))
      .sort((a, b) => a.index - b.index);
  }

  /** Whether the first value is the only one without a digit or an @, or a short one above long ones of one length. */
  private standsApart(top: Placed, total: number): boolean {
    const others = [...this.firstOfShape].filter(([, first]) => first.some(({ text }) => text !== top.text));
    const kinds = others.map(([shape]) => kindAt(shape));
    if (
      others.length === 0 ||
      (total === 2 && kinds[0] === 'code' && others[0]![0] % LENGTHS < SHORTEST_FIXED)
    )
      return false;
    if (others.length === 1 && others[0]![0] % LENGTHS >= Math.max(SHORTEST_FIXED, top.text.length + 9))
      return total > 2 || isWords(top.text);
    const isTitle = top.text.includes(' ') && isSentence(top.text);
    return (
      (isWords(top.text) || isTitle) &&
      kinds.every((kind) => kind !== 'word' && kind !== 'phrase' && kind !== 'marked')
    );
  }

  /** Totals in the last row, a sentence below ids that have no spaces, or a label among ids that are not prose. */
  private strayNote(total: number): SampleLine | undefined {
    if (this.closing?.index === total - 1) return this.closing;
    const isPhrase = (shape: number): boolean => kindAt(shape) === 'phrase';
    const phrases = this.countOf(isPhrase);
    const { count, first } = this.labelled;
    if (count > 0 && (count > this.prose || phrases - count < total / 10)) return first[0];
    const found = this.samples(isPhrase);
    const isFooter =
      found[0]?.index === total - phrases && phrases <= Math.min(total - phrases, MOST_FOOTER_LINES);
    return isFooter ? found.find(({ text }) => isSentence(text)) : undefined;
  }

  private note(cause: OddCause, count: number, lines: readonly SampleLine[]): void {
    const tally = this.found.get(cause) ?? { count: 0, first: [] };
    this.found.set(cause, tally);
    tally.count += count;
    if (tally.first.length === LINES_NAMED && tally.first.at(-1)!.line < lines[0]!.line) return;
    tally.first.push(...lines);
    tally.first.sort((a, b) => a.line - b.line).splice(LINES_NAMED);
  }

  /** Those of a rare kind where most ids are of another, or of a rare length where the length is fixed. */
  private strayShapes(): number[] {
    const shapes = [...this.firstOfShape.keys()];
    const ofKind = new Map(KINDS.map((kind) => [kind, this.countOf((shape) => kindAt(shape) === kind)]));
    const total = this.countOf(() => true);
    const usual = KINDS.find((kind) => ofKind.get(kind)! * 2 >= total);
    if (usual === undefined || usual === 'phrase') return [];
    const fixed = shapes.find(
      (shape) =>
        kindAt(shape) === 'code' && shape % LENGTHS >= SHORTEST_FIXED && this.counts[shape]! > total * 0.95,
    );

    return shapes.filter((shape) => {
      // A counter at the end of a long prefix makes a few lengths.
      if (fixed !== undefined && Math.abs((shape % LENGTHS) - (fixed % LENGTHS)) > 8) return true;
      const kind = kindAt(shape);
      if (kind === usual || ofKind.get(kind)! > Math.max(LINES_NAMED, total / 20)) return false;
      // Some user names have digits, and some random ids happen to lack digits, letters or marks.
      if (usual === 'word') return kind !== 'code';
      if (kind === 'phrase' || kind === 'address' || usual === 'number' || usual === 'address') return true;
      return this.counts[KINDS.indexOf(usual) * LENGTHS + (shape % LENGTHS)]! * 10 < total;
    });
  }
}

export function lineText(bytes: Uint8Array, start: number, end: number): string {
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return buffer.toString('utf8', start, end);
}
