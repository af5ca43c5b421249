// An id's *shape* is what it is made of. It leaves out what varies among the ids of one kind, such as their length.

/** How many ids have each shape. Shapes are stored, so their wording must not change. */
export type Shapes = Record<string, number>;

const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const EMAIL = /^[^\s@<>,;:"]+@[^\s@<>,;:"]+$/;
const HEX = /^[0-9a-f]{24,}$/i;

/** A tally looks at this many ids, and after that at one in `STRIDE`. */
const ALL_UP_TO = 20_000;
const STRIDE = 61;
const MOST_KEPT = 32;

/** Worded to follow "are". It never has a letter or a digit of the id. */
export function shapeOf(id: string): string {
  if (/^\d+$/.test(id)) return /^0./.test(id) ? 'numbers with leading zeros' : 'numbers';
  const letters = letterCaseOf(id);
  if (UUID.test(id)) return `${letters ?? 'lower-case'} UUIDs`;
  if (HEX.test(id)) return `${letters} hex of ${id.length} digits`;
  if (EMAIL.test(id)) return letters === 'upper-case' ? 'upper-case email addresses' : 'email addresses';
  const marks = [...new Set(id.replace(/[\p{L}\p{M}\p{N}]/gu, ''))].sort().join('');
  const parts = [
    letters && `${letters} letters`,
    /\p{N}/u.test(id) && 'digits',
    marks && JSON.stringify(marks),
  ];
  return `made of ${parts.filter(Boolean).join(' and ') || 'accents'}`;
}

function letterCaseOf(id: string): string | undefined {
  const hasLower = /[\p{Ll}\p{Lo}]/u.test(id);
  if (/\p{Lu}/u.test(id)) return hasLower ? 'mixed-case' : 'upper-case';
  return hasLower ? 'lower-case' : undefined;
}

/** Counts shapes: exactly for a small number of ids, and from a sample for a large one. */
export class ShapeTally {
  seen = 0;
  readonly #counts = new Map<string, number>();

  /** `read` is called only for an id that is in the sample. */
  add(read: () => string): void {
    const weight = ++this.seen <= ALL_UP_TO ? 1 : this.seen % STRIDE === 0 ? STRIDE : 0;
    if (weight === 0) return;
    const shape = shapeOf(read());
    this.#counts.set(shape, (this.#counts.get(shape) ?? 0) + weight);
  }

  /** The commonest first. */
  shapes(): Shapes {
    return Object.fromEntries([...this.#counts].sort(([, a], [, b]) => b - a).slice(0, MOST_KEPT));
  }
}
