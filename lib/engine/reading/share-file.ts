import { inBatches } from '../../contract/batches.js';
import { command, transaction } from '../../redis/commands.js';
import type { BucketName } from '../../store/keys.js';
import type { Store } from '../../store/store.js';
import { STAGED_TTL_SECONDS } from '../../store/version-writer.js';

/** Keeps each command about as small as a block. */
const PARTS_A_PAGE = 100;

/**
 * A hash with the parts of one share, and what its workers found. It has the name of a bucket of the split's
 * own version, so that whatever reclaims a version reclaims it too. Reads give undefined for what Redis has lost.
 */
export class ShareFile<Part, Report> {
  readonly key: string;
  readonly #store: Store;

  constructor(store: Store, split: BucketName, share: number) {
    this.#store = store;
    this.key = store.keys.bucket(split, share);
  }

  async writeParts(parts: readonly Part[]): Promise<void> {
    for (const [page, some] of inBatches(parts, PARTS_A_PAGE).entries())
      await this.#write(`from:${page * PARTS_A_PAGE}`, some);
    await this.#write('parts', parts.length);
  }

  async readParts(): Promise<Part[] | undefined> {
    const count = await this.#read<number>('parts');
    if (count === undefined) return undefined;
    const parts: Part[] = [];
    while (parts.length < count) {
      const page = await this.#read<Part[]>(`from:${parts.length}`);
      if (!page) return undefined;
      parts.push(...page);
    }
    return parts;
  }

  /** Each attempt at the share reports under the version that it wrote. */
  writeReport(version: string, report: Report): Promise<void> {
    return this.#write(`report:${version}`, report);
  }

  readReport(version: string): Promise<Report | undefined> {
    return this.#read(`report:${version}`);
  }

  async #write(field: string, value: unknown): Promise<void> {
    await this.#store.redis.call(
      transaction(
        command('hset', this.key, field, JSON.stringify(value)),
        command('expire', this.key, STAGED_TTL_SECONDS, 'NX'),
      ),
    );
  }

  async #read<T>(field: string): Promise<T | undefined> {
    const reply = (await this.#store.redis.call(command('hget', this.key, field))) as Buffer | null;
    return reply ? JSON.parse(reply.toString()) : undefined;
  }
}
