// What an id is made of, as bits that the loops which already visit its bytes collect on their way.
export const DIGIT = 1;
export const LETTER = 2;
export const AT = 4;
export const SPACE = 8;
/** Punctuation that is common in code and prose, and rare in ids. */
export const MARK = 16;
/** A quote, an angle bracket, or anything outside ASCII. */
export const UNUSUAL = 32;
/** May mean something in a cell, so that the text is not simply the id. */
export const SYNTAX = 64;
/** Not printable ASCII, so that the id has to be validated. */
export const UNCHECKED = 128;

const MEMBERS: readonly (readonly [number, RegExp])[] = [
  [DIGIT, /\d/],
  [LETTER, /[a-z\x80-\xff]/i],
  [AT, /@/],
  [SPACE, / /],
  [MARK, /[!#$%&()*,;<>?[\\\]^`{}=]/],
  [UNUSUAL, /['"<\x80-\xff]/],
  [SYNTAX, /[^!-~]|[",\\+]/],
  [UNCHECKED, /[^ -~]/],
];

/** By byte. */
export const TRAITS = Uint8Array.from({ length: 256 }, (_, byte) =>
  MEMBERS.reduce((traits, [bit, test]) => (test.test(String.fromCharCode(byte)) ? traits | bit : traits), 0),
);
