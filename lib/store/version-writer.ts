import { blockBuffers } from '../blocks/block.js';
import type { IdSieve } from '../blocks/erased-ids.js';
import { BUCKET_COUNT } from '../blocks/hash.js';
import type { Manifest } from '../blocks/manifest.js';
import { Packer } from '../blocks/packer.js';
import { command, transaction } from '../redis/commands.js';
import type { BucketName } from './keys.js';
import type { Store } from './store.js';

export const STAGED_TTL_SECONDS = 24 * 60 * 60;
/** A quarter of a megabyte: small enough that a reader queued behind it does not notice. */
const BLOCKS_AT_ONCE = 16;
/**
 * Buckets fill at the same rate, so their blocks close in waves. With room for a whole wave, Redis stores one
 * while the next is packed. It reads a block or two from a client at a time, and serves the others in between.
 */
const MOST_BATCHES_IN_FLIGHT = BUCKET_COUNT / BLOCKS_AT_ONCE;

/** Streams ids into a new version's buckets. */
export class VersionWriter {
  readonly #store: Store;
  readonly #packer: Packer;
  readonly #ready: { readonly key: string; readonly block: Buffer }[] = [];
  readonly #inFlight: Promise<unknown>[] = [];
  #bytes = 0;

  constructor(store: Store, name: BucketName, continuing?: Manifest, sieve?: IdSieve) {
    this.#store = store;
    this.#packer = new Packer(
      (bucket, block) => {
        this.#bytes += block.length;
        this.#ready.push({ key: store.keys.bucket(name, bucket), block });
      },
      continuing,
      sieve,
    );
  }

  /** Of the blocks packed so far. */
  get bytes(): number {
    return this.#bytes;
  }

  /** Counts the erased ids that it was given. */
  get leftOut(): Manifest {
    return this.#packer.leftOut;
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    this.#packer.add(bytes, start, end);
  }

  addPacked(packed: Buffer): void {
    this.#packer.addPacked(packed);
  }

  async drain(): Promise<void> {
    while (this.#ready.length >= BLOCKS_AT_ONCE) await this.#sendBatch();
  }

  /** Closes the open blocks, which the next `flush` then sends, and gives the manifest. */
  seal(): Manifest {
    return this.#packer.finish();
  }

  async flush(): Promise<void> {
    while (this.#ready.length > 0) await this.#sendBatch();
    await Promise.all(this.#inFlight);
  }

  /** Resolves once nothing is in flight, however that went. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.#inFlight);
  }

  async #sendBatch(): Promise<void> {
    if (this.#inFlight.length === MOST_BATCHES_IN_FLIGHT) await this.#inFlight.shift();
    const ready = this.#ready.splice(0, BLOCKS_AT_ONCE);
    // Together, so that a bucket never exists without a TTL. A script would copy and hash each block again.
    const writes = ready.map(({ key, block }) =>
      transaction(command('sadd', key, block), command('expire', key, STAGED_TTL_SECONDS, 'NX')),
    );
    const batch = this.#store.redis.send(writes).then(() => {
      for (const { block } of ready) blockBuffers.giveBack(block);
    });
    // A failure surfaces at a later await; until then it must not count as unhandled.
    batch.catch(() => {});
    this.#inFlight.push(batch);
  }
}
