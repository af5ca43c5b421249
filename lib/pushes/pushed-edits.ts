// Pushed changes sorted into buckets, and what they come to for each id.
import { forEachChange } from '../blocks/changes.js';
import { hashId, lastBucket, viewOf } from '../blocks/hash.js';
import type { Edit } from '../blocks/revise.js';
import { NO_TIME } from './inbox/delivery.js';

/** Its delivery's index in `#deliveries`, its kind and its length. */
const HEADER_BYTES = 7;
const FIRST_BYTES = 256;

export interface Delivered {
  /** When the sender made its changes, or `NO_TIME`. */
  readonly time: number;
  /** It changes nothing now, but may overrule a change that comes late. */
  readonly isPast: boolean;
}

/** Only if both have a sender's time. `NO_TIME` is before any other. */
function overrules(last: Delivered, next: Delivered): boolean {
  return next.time !== NO_TIME && last.time > next.time;
}

/** Keeps the ids as bytes, which take a fraction of what strings in a map would. */
export class PushedEdits {
  readonly #wanted: (bucket: number) => boolean;
  readonly #deliveries: Delivered[] = [];
  readonly #rows = new Map<number, { bytes: Buffer; used: number }>();
  readonly #changed = new Set<number>();

  constructor(wanted: (bucket: number) => boolean) {
    this.#wanted = wanted;
  }

  /** Those in which anything may change. */
  get buckets(): number[] {
    return [...this.#changed].sort((a, b) => a - b);
  }

  /** Takes in one page. Pages must be added in the order in which their deliveries came. */
  add(delivery: Delivered, blocks: readonly Buffer[]): void {
    const index = this.#deliveries.push(delivery) - 1;
    for (const block of blocks) {
      const view = viewOf(block);
      forEachChange([block], (kind, bytes, start, end) => {
        hashId(view, start, end);
        const bucket = lastBucket();
        if (!this.#wanted(bucket)) return;
        if (!delivery.isPast) this.#changed.add(bucket);
        const rows = this.#roomIn(bucket, HEADER_BYTES + end - start);
        rows.used = rows.bytes.writeUInt32LE(index, rows.used);
        rows.used = rows.bytes.writeUInt8(Number(kind === 'joined'), rows.used);
        rows.used = rows.bytes.writeUInt16LE(end - start, rows.used);
        for (let at = start; at < end; at++) rows.bytes[rows.used++] = bytes[at]!;
      });
    }
  }

  /** For each id, the changes count in order of arrival, apart from any that the last one overrules. */
  of(bucket: number): Map<string, Edit> {
    const { bytes, used } = this.#rows.get(bucket) ?? { bytes: Buffer.alloc(0), used: 0 };
    const deliveryAt = (row: number): Delivered => this.#deliveries[bytes.readUInt32LE(row)]!;
    const newest = new Map<string, number>();
    for (let row = 0, end = 0; row < used; row = end) {
      end = row + HEADER_BYTES + bytes.readUInt16LE(row + 5);
      const id = bytes.toString('utf8', row + HEADER_BYTES, end);
      const rival = newest.get(id);
      if (rival === undefined || !overrules(deliveryAt(rival), deliveryAt(row))) newest.set(id, row);
    }
    const edits = new Map<string, Edit>();
    for (const [id, row] of newest)
      if (!deliveryAt(row).isPast) edits.set(id, bytes[row + 4] ? 'add' : 'remove');
    return edits;
  }

  #roomIn(bucket: number, needed: number): { bytes: Buffer; used: number } {
    const rows = this.#rows.get(bucket) ?? { bytes: Buffer.alloc(FIRST_BYTES), used: 0 };
    if (rows.used + needed > rows.bytes.length)
      rows.bytes = Buffer.concat([rows.bytes], Math.ceil((rows.used + needed) * 1.5));
    this.#rows.set(bucket, rows);
    return rows;
  }
}
