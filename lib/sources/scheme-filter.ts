// Puts one file's ids through their group type's scheme, unless a heading says that they have been through it.
import { MAX_ID_BYTES } from '../blocks/id.js';
import { type IdConverter, isHash } from '../blocks/id-converter.js';
import { excerpt } from '../contract/errors.js';
import {
  hashesProblem,
  type IdScheme,
  isSameScheme,
  schemeOfHeading,
  unlessPlain,
} from '../contract/id-scheme.js';
import { quoting, type Wording } from '../contract/wording.js';
import { lineText } from './odd-rows.js';
import type { ReadContext } from './reading.js';

const SMALL_H = 0x68;
const UNDERSCORE = 0x5f;

const encoded = Buffer.alloc(MAX_ID_BYTES);

/** The part of `Rows` that the filter keeps up to date. */
interface Account {
  count: number;
  readonly empty: number;
  readonly position: number;
  readonly column: { readonly name?: string | undefined } | undefined;
  addEmpty(): void;
  skip(cause: 'header', line: number, text: string): void;
  invalid(problem: Wording): Error;
}

export class SchemeFilter {
  /** Present once a heading has said that the file's ids are hashes. */
  hashedIn: IdScheme | undefined;
  /** True while every id that has been hashed looked like a hash beforehand. */
  hashesAgain: boolean;
  private hasBegun = false;
  private readonly rows: Account;
  private readonly context: ReadContext;
  /** Absent when ids pass as they come. */
  private readonly converter: IdConverter | undefined;

  constructor(rows: Account, context: ReadContext) {
    this.rows = rows;
    this.context = context;
    this.converter = context.converter && unlessPlain(context.converter.scheme) && context.converter;
    this.hashesAgain = this.converter?.scheme.keyCheck !== undefined;
  }

  /** It then has nothing to do for a row that is no heading of hashes. */
  get passesAsIs(): boolean {
    return this.hasBegun && !this.converter && !this.hashedIn;
  }

  /**
   * Deals with a heading of hashes and with each row below it, and says whether this was one. The heading may
   * come as a row: under `--no-header`, from code, or where two exports were joined.
   */
  takesAsMarked(bytes: Uint8Array, start: number, end: number): boolean {
    if (!this.hasBegun) {
      this.hasBegun = true;
      this.takeHeading(this.rows.column?.name ?? '');
    }
    const mayBeHeading = bytes[start] === SMALL_H && bytes[start + 6] === UNDERSCORE;
    if (!mayBeHeading && !this.hashedIn) return false;

    const { rows } = this;
    const text = lineText(bytes, start, end);
    if (this.takeHeading(text)) rows.skip('header', rows.position, text);
    else if (!this.hashedIn) return false;
    else if (isHash(text)) this.pass(bytes, start, end);
    else
      throw rows.invalid(
        quoting`${excerpt(text, 'the id')} is not a hash, as the heading says that all are. Load it from another file.`,
      );
    return true;
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    const { converter, rows } = this;
    if (!converter) return this.pass(bytes, start, end);
    const id = converter.normalise(lineText(bytes, start, end));
    if (id === '') return rows.addEmpty();
    if (id.length * 3 > MAX_ID_BYTES && Buffer.byteLength(id) > MAX_ID_BYTES)
      throw rows.invalid(`in lower case, the id is longer than the limit of ${MAX_ID_BYTES} bytes.`);
    this.hashesAgain &&= isHash(id);
    this.pass(encoded, 0, encoded.write(converter.hash(id)));
  }

  private pass(bytes: Uint8Array, start: number, end: number): void {
    this.context.sink.add(bytes, start, end);
    this.rows.count++;
  }

  private takeHeading(text: string): boolean {
    const scheme = schemeOfHeading(text);
    if (!scheme) return false;
    const { rows, hashedIn } = this;
    if (hashedIn ? !isSameScheme(hashedIn, scheme) : rows.count > rows.empty)
      throw rows.invalid('a list of hashes begins below other ids. Load each from a file of its own.');
    const { converter, onHashes } = this.context;
    const problem = converter && hashesProblem(converter.groupType, converter.scheme, scheme);
    if (problem) throw rows.invalid(problem);
    this.hashedIn = scheme;
    this.hashesAgain = false;
    onHashes?.(scheme);
    return true;
  }
}
