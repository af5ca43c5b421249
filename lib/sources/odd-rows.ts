import { sum } from '../contract/figures.js';
import { LINES_NAMED } from '../contract/notes.js';
import type { OddCause } from '../contract/remarks.js';
import { AT, DIGIT, LETTER, MARK, SPACE, UNUSUAL } from './id-traits.js';
import { mayHeadColumn, SIGN_WORDS, signOf } from './odd-signs.js';

export interface SampleLine {
  readonly line: number;
  readonly text: string;
}

/** How many lines there are of some sort, and the first few. */
export interface LineTally {
  count: number;
  readonly first: SampleLine[];
}

/** In a tie, the earlier is the likelier to be the ids. */
const KINDS = ['number', 'address', 'code', 'word', 'marked', 'phrase'] as const;
type Kind = (typeof KINDS)[number];
/** Longer ids count as this long. */
const LONGEST = 63;
const LENGTHS = LONGEST + 1;
/** Ids of one length from here up are generated, as UUIDs are, and do not merely happen to agree. */
const SHORTEST_FIXED = 20;
/** After so many ids of one shape that show no sign, its spaces or marks are taken to belong to the ids. */
const ENOUGH_TO_TRUST = 1000;

function kindOf(traits: number): Kind {
  if (traits & SPACE) return 'phrase';
  if (traits & AT) return 'address';
  if (traits & MARK || !(traits & (DIGIT | LETTER))) return 'marked';
  if (!(traits & LETTER)) return 'number';
  return traits & DIGIT ? 'code' : 'word';
}

/** A shape is a kind and a length. By an id's traits, the first shape of its kind. */
const SHAPES = Uint16Array.from({ length: 256 }, (_, traits) => KINDS.indexOf(kindOf(traits)) * LENGTHS);

/** By an id's traits, how many ids of its shape are searched for signs. The first few are also remembered. */
const SEARCHED = Int32Array.from({ length: 256 }, (_, traits) => {
  if (traits & UNUSUAL) return 2 ** 31 - 1;
  return traits & (SPACE | MARK) || !(traits & (DIGIT | LETTER)) ? ENOUGH_TO_TRUST : LINES_NAMED;
});

/** By an id's first byte, a bit for each length at which it could be a telling word. Lengths wrap at 32. */
const OPENINGS = new Int32Array(256);
for (const word of SIGN_WORDS) allow(OPENINGS, word);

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

/** Finds the ids of one file that are probably not ids: by a known sign, or by a shape that few others have. */
export class OddRows {
  private readonly counts = new Int32Array(KINDS.length * LENGTHS);
  private readonly firstOfShape = new Map<number, SampleLine[]>();
  private readonly found = new Map<OddCause, LineTally>();
  private readonly openings = OPENINGS.slice();
  private readonly headings = new Set<string>();

  private readonly mindsCase: boolean;
  private readonly capitalised: LineTally = { count: 0, first: [] };

  /** With `mindsCase`, it also finds the capitals in a list of email addresses. */
  constructor({ mindsCase = false } = {}) {
    this.mindsCase = mindsCase;
  }

  /** Parts that were joined into one file each bring their header. */
  watchFor(heading: string): void {
    this.headings.add(heading);
    allow(this.openings, heading);
  }

  /** The hot path: an ordinary id costs a few look-ups, and never becomes a string. */
  see(bytes: Uint8Array, start: number, end: number, traits: number, line: number): void {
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
    if (isOrdinary) this.counts[shape]!++;
    else this.search(shape, { line, text: lineText(bytes, start, end) });
  }

  /** For a cause that holds of the file as a whole. */
  noteAll(cause: OddCause): void {
    const first = [...this.firstOfShape.values()].flat();
    if (first.length > 0) this.note(cause, sum([...this.counts]), first);
  }

  /** Call once, after the last row. */
  finish(): ReadonlyMap<OddCause, LineTally> {
    const [top, next] = [...this.firstOfShape.values()].flat().sort((a, b) => a.line - b.line);
    if (!top) return this.found;
    const isAlone = !next && this.found.size === 0;
    // Below a header, two words may well be a name.
    const phrase = this.headings.size > 0 ? /\d\S* \S*\d| .* / : / /;
    if (isAlone && phrase.test(top.text)) this.note('one-line', 1, [top]);

    const { count, first: capitalised } = this.capitalised;
    if (capitalised.some(({ text }) => EMAIL.test(text))) this.note('mixed-case', count, capitalised);

    let isTopNoted = false;
    for (const shape of this.strayShapes()) {
      const first = this.firstOfShape.get(shape)!;
      const isHeading = first.every(({ text }) => text === top.text) && !/\d| .* /.test(top.text);
      isTopNoted ||= first.includes(top);
      this.note(isHeading ? 'heading' : 'shape', this.counts[shape]!, first);
    }
    if (!isTopNoted && this.headings.size === 0 && top.line === 1 && mayHeadColumn(top.text, next?.text)) {
      this.note('heading', 1, [top]);
    }
    return this.found;
  }

  private search(shape: number, row: SampleLine): void {
    const cause = this.headings.has(row.text) ? 'heading' : signOf(row.text);
    if (cause) this.note(cause, 1, [row]);
    else if (this.counts[shape]!++ < LINES_NAMED) {
      this.firstOfShape.set(shape, [...(this.firstOfShape.get(shape) ?? []), row]);
    }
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
    const kindAt = (shape: number): Kind => KINDS[Math.floor(shape / LENGTHS)]!;
    const countOf = (test: (shape: number) => boolean): number =>
      shapes.filter(test).reduce((total, shape) => total + this.counts[shape]!, 0);
    const ofKind = new Map(KINDS.map((kind) => [kind, countOf((shape) => kindAt(shape) === kind)]));
    const total = countOf(() => true);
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
