// From the bytes of a request to its JSON, within the memory that one process gives to all bodies.

import { gunzipSync } from 'node:zlib';
import prettyBytes from 'pretty-bytes';
import { CohortSyncError } from '../../contract/errors.js';
import { PUSH_LIMITS } from '../schema.js';

/** Of the bodies that one process holds at once. Parsed, they take several times as much. */
const BYTES_AT_ONCE = 20_000_000;
const LEAST_BYTES_A_REQUEST = 20_000;
/** A body that is still arriving after this long gives way to one that needs its room. */
const SLOW_MS = 2000;

/** A refusal that has an HTTP code of its own. */
export class BodyRefused extends CohortSyncError {
  readonly code: 413 | 415 | 503;

  constructor(code: BodyRefused['code'], message: string) {
    super(code === 503 ? 'InboxFull' : 'InvalidRequest', message);
    this.code = code;
  }
}

interface Upload {
  readonly startedAt: number;
  bytes: number;
  /** Present while its body is arriving. */
  stop?: (() => void) | undefined;
}

/** The bodies that a process holds. Each counts by the bytes that have come, whatever its headers say. */
export class Uploads {
  /** Oldest first. */
  readonly #held = new Set<Upload>();
  #bytes = 0;

  /** The body keeps its room until `use` has ended. */
  async withText<T>(request: Request, use: (text: string) => Promise<T>): Promise<T> {
    if (Number(request.headers.get('Content-Length')) > PUSH_LIMITS.bodyBytes) throw tooLarge();
    if (!/^(identity|(x-)?gzip|)$/i.test(request.headers.get('Content-Encoding') ?? ''))
      throw new BodyRefused(415, 'The only Content-Encoding that a body may have is gzip.');
    const upload: Upload = { startedAt: performance.now(), bytes: 0 };
    this.#held.add(upload);
    try {
      this.#grow(upload, LEAST_BYTES_A_REQUEST);
      return await use(await this.#readText(request, upload));
    } finally {
      this.#release(upload);
    }
  }

  async #readText({ body }: Request, upload: Upload): Promise<string> {
    const bytes = unpacked(body ? await this.#receive(body.getReader(), upload) : Buffer.alloc(0));
    this.#grow(upload, bytes.length);
    try {
      return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    } catch {
      throw new CohortSyncError('InvalidRequest', 'The body is not text in UTF-8.');
    }
  }

  async #receive(reader: ReadableStreamDefaultReader<Uint8Array>, upload: Upload): Promise<Buffer> {
    // This fails the read that waits. Cancelling would also break the connection, before the sender has its answer.
    upload.stop = () => reader.releaseLock();
    // One buffer, because many tiny chunks would take far more memory than their bytes.
    let [bytes, length] = [Buffer.alloc(0), 0];
    try {
      for (;;) {
        const { done, value } = await reader.read().catch(() => Promise.reject(cutShort()));
        if (!this.#held.has(upload)) throw cutShort();
        if (done) return bytes.subarray(0, length);
        const end = length + value.length;
        if (end > PUSH_LIMITS.bodyBytes) throw tooLarge();
        this.#grow(upload, end);
        if (end > bytes.length) bytes = Buffer.concat([bytes], Math.min(end * 2, PUSH_LIMITS.bodyBytes));
        bytes.set(value, length);
        length = end;
      }
    } finally {
      upload.stop = undefined;
    }
  }

  #grow(upload: Upload, bytes: number): void {
    const more = Math.max(bytes - upload.bytes, 0);
    const fits = (): boolean => this.#bytes + more <= BYTES_AT_ONCE;
    for (const other of this.#held) {
      if (fits() || other === upload || performance.now() - other.startedAt < SLOW_MS) break;
      if (!other.stop) continue;
      other.stop();
      this.#release(other);
    }
    if (!fits()) {
      // At once, so that the next body to grow finds this room.
      this.#release(upload);
      throw new BodyRefused(503, 'Too many pushes at the moment.');
    }
    upload.bytes += more;
    this.#bytes += more;
  }

  #release(upload: Upload): void {
    if (this.#held.delete(upload)) this.#bytes -= upload.bytes;
  }
}

/** The first bytes decide, as a proxy may have unpacked a body and left its header. */
function unpacked(bytes: Buffer): Buffer {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: PUSH_LIMITS.bodyBytes });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge();
    throw new CohortSyncError('InvalidRequest', 'The body is gzip that is damaged or cut off.');
  }
}

function tooLarge(): BodyRefused {
  return new BodyRefused(413, `A body takes at most ${prettyBytes(PUSH_LIMITS.bodyBytes)}, once unpacked.`);
}

function cutShort(): BodyRefused {
  return new BodyRefused(503, 'The body of a push broke off, or came too slowly.');
}
