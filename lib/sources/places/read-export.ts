import { setTimeout as sleep } from 'node:timers/promises';
import { isError } from '../../contract/errors.js';
import { sum } from '../../contract/figures.js';
import type { Source } from '../../contract/source.js';
import { asWritten } from '../age.js';
import { fingerprintOfEach, identityOf, knownOf } from '../origin.js';
import { readParts } from '../read-parts.js';
import type { ReadContext, Reading } from '../reading.js';
import { sharesOf } from '../shares.js';
import type { FoundParts } from './find-parts.js';
import { ExportChanged, type FolderEntry } from './folder.js';
import { readingAhead } from './read-ahead.js';

export interface Export {
  readonly name: string;
  /** Whether an entry's version changes whenever its content does. A file's times promise no such thing. */
  readonly versionsAreExact: boolean;
  /** Whether each request is slow, so that parts are read ahead and a large export is split. */
  readonly isRemote?: boolean;
  /** Whether a part may have appeared later than its time says. */
  readonly mayBeNewer?: (part: FolderEntry) => boolean;
  findParts(): Promise<FoundParts>;
}

/** Reads an export that is at rest, and that is still the same when the last part has been read. */
export async function readExport(target: Export, source: Source, context: ReadContext): Promise<Reading> {
  const { parts, complete } = await target.findParts();
  const tag = tagOf(parts);
  const identity = identityOf(source);
  const written = asWritten(parts.reduce((newest, { modified }) => Math.max(newest, modified), 0));
  if (target.versionsAreExact && knownOf(identity, context.known)?.tag === tag)
    return { kind: 'not-modified', written };

  const age = target.mayBeNewer && parts.some(target.mayBeNewer) ? 0 : Date.now() - (written ?? 0);
  const wait = (source.settle ?? 0) * 1000 - Math.max(0, age);
  if (!complete && wait > 0) {
    await sleep(wait, undefined, { signal: context.signal });
    await requireUnchanged(target, tag);
  }

  const shares = target.isRemote && context.takesShares ? sharesOf(parts) : [];
  if (shares.length > 1) {
    const bytes = sum(parts.map(({ size }) => size));
    return { kind: 'split', shares, folder: target.name, origin: { source: identity, tag }, written, bytes };
  }

  const { rows, emptyRows, notes } = await readParts(
    target.isRemote ? readingAhead(parts) : parts,
    source,
    context,
  ).catch(async (error: unknown) => {
    // A file that is being written looks broken, but will not stay so.
    if (isError(error, 'SourceInvalid', 'SourceUnreadable')) await requireUnchanged(target, tag);
    throw error;
  });
  await requireUnchanged(target, tag);
  return {
    kind: 'read',
    rows,
    emptyRows,
    notes,
    origin: { source: identity, ...(target.versionsAreExact && { tag }) },
    written,
  };
}

export async function requireUnchanged(target: Export, tag: string | undefined): Promise<void> {
  const now = await target.findParts().catch((error: unknown) => {
    if (isError(error, 'SourceInvalid', 'SourceUnreadable')) return undefined;
    throw error;
  });
  if (!now || tagOf(now.parts) !== tag) throw new ExportChanged(target.name);
}

function tagOf(parts: FoundParts['parts']): string {
  return fingerprintOfEach(parts, ({ name, size, version, records }) => [name, size, version, records]);
}
