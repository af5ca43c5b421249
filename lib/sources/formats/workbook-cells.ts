import { inQuotes } from '../spreadsheet.js';
import type { XmlElement } from './xml.js';

/** What a workbook's cells refer to. */
export interface Book {
  readonly strings: string[];
  /** By style: a number format's code, or the number of a built-in one. */
  readonly formats: readonly (string | number)[];
  /** Its writer could not calculate, and may have saved 0 for each formula. */
  readonly awaitsCalculation: boolean;
}

// A cell that cannot be an id is written as one of these, which matters only in the column of the ids.
const NO_RESULT = '\x02formula';
const FORMATTED = '\x02formatted';
export const FAULTS: ReadonlyMap<string, string> = new Map([
  [
    NO_RESULT,
    'the cell is a formula that was saved without its result. Open the workbook, and save it again.',
  ],
  [FORMATTED, 'the cell is a number whose format shows a date or other text. Store the ids as text.'],
]);

/** A spreadsheet keeps 15 digits of a number. */
const LEAST_ROUNDED = 1e15;

/** Rich text comes in runs. A guide to its pronunciation is no part of it. */
export function stringOf({ name, text, children }: XmlElement): string {
  if (name !== 't') return name === 'rPh' ? '' : children.map(stringOf).join('');
  return text.replace(/_x([\dA-F]{4})_/g, (_, code: string) => String.fromCharCode(Number(`0x${code}`)));
}

/** As a cell of CSV. */
export function cellText(cell: XmlElement, book: Book): string {
  const { t: type = 'n', s: style = '0' } = cell.attributes;
  const child = (wanted: string): XmlElement | undefined => cell.children.find(({ name }) => name === wanted);
  const value = type === 'inlineStr' ? stringOf(cell) : child('v')?.text;
  const lacksResult =
    type === 'n' ? !value || (value === '0' && book.awaitsCalculation) : value === undefined;
  if (lacksResult && child('f')) return NO_RESULT;
  if (!value || type === 'e') return '';
  if (type === 'n') return numberText(Number(value), book.formats[Number(style)] ?? 0);
  if (type === 'd') return FORMATTED;
  if (type === 'b') return value === '0' ? 'FALSE' : 'TRUE';
  const text = (type === 's' ? book.strings[Number(value)] : value)?.trim();
  if (text === undefined) throw new Error("a cell's text is missing");
  return /[",;|\t\n\r]|^\d.*E/i.test(text) ? inQuotes(text) : text;
}

function numberText(number: number, format: string | number): string {
  if (Number.isNaN(number)) throw new Error('a number is not one');
  // In this form the reader of cells refuses it as rounded.
  if (Math.abs(number) >= LEAST_ROUNDED) return number.toExponential();
  if (typeof format === 'number') {
    const isPlain = format <= 4 || format === 11 || (format >= 37 && format <= 41) || format >= 48;
    return isPlain && format <= 49 ? String(number) : FORMATTED;
  }
  // What is left of the format for positive numbers, without its colour and its spacing.
  const code = format.split(';')[0]!.replace(/\[[a-z]{3,}]|[_*].|\\? /gi, '');
  if (/^0{2,}$/.test(code))
    return /^\d+$/.test(String(number)) ? String(number).padStart(code.length, '0') : FORMATTED;
  return /^(General|@|[#,]*0?(\.[0#]+)?(E\+0+)?)$/i.test(code) ? String(number) : FORMATTED;
}
