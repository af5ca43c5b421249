// After a promotion, a whole fleet asks for the same cohort at once. That must not slow the look-ups.
import { LRUCache } from 'lru-cache';
import { buildPiece, type DownloadBody, NOTHING_SENT, type Piece, piecesOf } from './pieces.js';
import type { Turnstile } from './turnstile.js';

const CACHE_BYTES = 32 * 1024 * 1024;
/** The most that downloads may hold between them, were each to stall in a different piece. */
const HELD_BYTES = 128 * 1024 * 1024;
const BYTES_A_TURN = 128 * 1024;

/** Sends each download at its client's pace, from pieces that all of them share. */
export class Downloads {
  readonly #turnstile: Turnstile;
  readonly #built = new LRUCache<string, Piece>({
    maxSize: CACHE_BYTES,
    // A small piece can keep alive the whole pool that it was cut from.
    sizeCalculation: ({ bytes }) => bytes.buffer.byteLength,
  });
  readonly #building = new Map<string, Promise<Piece>>();
  #lastBuild: Promise<unknown> = Promise.resolve();
  #heldBytes = 0;

  constructor(turnstile: Turnstile) {
    this.#turnstile = turnstile;
  }

  get isFull(): boolean {
    return this.#heldBytes >= HELD_BYTES;
  }

  async *send(body: DownloadBody): AsyncGenerator<Buffer> {
    const { version, description, gzip } = body;
    const pieces = piecesOf(version.manifest);
    const weight = Math.max(BYTES_A_TURN, ...pieces.map(({ bytes }) => bytes));
    this.#heldBytes += weight;
    try {
      let before = NOTHING_SENT;
      for (const [index, { buckets }] of pieces.entries()) {
        // A piece that is built again after a promotion may have its ids in another order.
        const key = [version.version, description.lastModified, gzip, index, before.checksum].join();
        const position = { buckets, before, isLast: index === pieces.length - 1 };
        const { bytes, totals } = await this.#piece(key, () =>
          buildPiece(body, position, () => this.#turnstile.turn()),
        );
        for (let at = 0; at < bytes.length; at += BYTES_A_TURN) {
          await this.#turnstile.turn();
          yield bytes.subarray(at, at + BYTES_A_TURN);
        }
        before = totals;
      }
    } finally {
      this.#heldBytes -= weight;
    }
  }

  /** One piece is built at a time, which bounds the load on Redis and on this process. */
  #piece(key: string, build: () => Promise<Piece>): Piece | Promise<Piece> {
    const known = this.#built.get(key) ?? this.#building.get(key);
    if (known) return known;
    const building = this.#lastBuild.then(build);
    this.#building.set(key, building);
    // Those who wait for the piece hear of its failure.
    this.#lastBuild = building
      .then(
        (piece) => this.#built.set(key, piece),
        () => {},
      )
      .finally(() => this.#building.delete(key));
    return building;
  }
}
