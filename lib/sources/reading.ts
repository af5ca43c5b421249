import type { PackedIds } from '../blocks/diff.js';
import { forEachId } from '../blocks/diff.js';
import type { IdConverter } from '../blocks/id-converter.js';
import type { Formula } from '../contract/formula.js';
import type { IdScheme } from '../contract/id-scheme.js';
import type { Notes, QuotedLine } from '../contract/notes.js';
import type { Origin } from '../contract/source.js';

/** Takes a source's ids as bytes. */
export interface IdSink {
  /** Copies the id at `bytes[start, end)`, which `idProblem` has passed. Repeats are fine. */
  add(bytes: Uint8Array, start: number, end: number): void;
  /** Copies many such ids at once. A sink that lacks it gets them one at a time. */
  addPacked?(packed: Buffer): void;
  /** Resolves when there is room for more. Await it after each chunk, of about 1 MB at most. */
  drain(): Promise<void>;
}

/** Gives the sink all these ids, and waits until it has room for more. */
export async function pourInto(sink: IdSink, { parts }: Pick<PackedIds, 'parts'>): Promise<void> {
  for (const part of parts) {
    if (sink.addPacked) sink.addPacked(part);
    else forEachId({ parts: [part] }, (bytes, start, end) => sink.add(bytes, start, end));
  }
  await sink.drain();
}

interface Dated {
  /** When the source was written, if it says, in milliseconds since the epoch. */
  readonly written?: number | undefined;
}

export interface ReadContext {
  readonly sink: IdSink;
  readonly signal: AbortSignal;
  /** The live version's origin. Absent when the content is needed whether or not it has changed. */
  readonly known?: (Origin & Dated) | undefined;
  /** The cap on members, for a source that can refuse before it sends anything. */
  readonly maxSize?: number | undefined;
  /** The cohort's group type, for a source that declares its own. */
  readonly groupType?: string | undefined;
  /** Nobody is waiting, so a file that has just been written is given longer to come to rest. */
  readonly isAutomatic?: boolean | undefined;
  /** The ids are of people to erase, which cannot be undone, so a column is never chosen by its name. */
  readonly isErasure?: boolean | undefined;
  /** Turns ids into stored ones. Without it, the sink gets them as they come. */
  readonly converter?: IdConverter | undefined;
  /** Is told of each file whose heading says that its ids are hashes. */
  readonly onHashes?: ((scheme: IdScheme) => void) | undefined;
  /** The caller has workers, so a large export is handed back in shares, unread. A list of ids to pin is not. */
  readonly takesShares?: boolean | undefined;
  /** Bytes of the source consumed so far, and how many there are if that is known. */
  onProgress(done: number, total?: number): void;
  /** Is given the text of the lines that the notes name. */
  readonly onQuote?: ((quoted: QuotedLine) => void) | undefined;
}

/** Enough to read a part that was listed elsewhere. */
export interface PartName {
  readonly name: string;
  readonly path: string;
  readonly size: number;
  readonly modified: number;
  readonly version: string;
  readonly records?: number | undefined;
}

export type Reading = Dated &
  (
    | {
        readonly kind: 'split';
        readonly shares: readonly (readonly PartName[])[];
        readonly folder: string;
        readonly origin: Origin;
        readonly bytes: number;
      }
    | { readonly kind: 'not-modified' }
    | {
        readonly kind: 'read';
        /** Data rows, each of which either gave the sink one id or was empty. */
        readonly rows: number;
        readonly emptyRows: number;
        readonly notes?: Notes | undefined;
        readonly origin?: Origin | undefined;
        /** For a computed cohort: its formula, and what the ids hold of each input of the version. */
        readonly formula?: Formula | undefined;
        readonly holds?: Record<string, { revision: number; sums?: string | undefined }> | undefined;
        /** For a list that came in pages: when the first and the last did. */
        readonly edited?: { from: number; to: number } | undefined;
      }
  );
