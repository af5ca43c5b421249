import { CohortSyncError, isError } from '../../contract/errors.js';
import { SOURCE_DEFAULTS, type Source } from '../../contract/source.js';
import type { Split } from '../../contract/steps.js';
import { readParts } from '../read-parts.js';
import type { PartName, ReadContext, Reading } from '../reading.js';
import type { ShareTally } from '../shares.js';
import { Agreement } from '../traits.js';
import { isAmplitudeFile } from './amplitude-files.js';
import { newestFolder } from './dated-folders.js';
import { type FoundParts, findListedParts, findParts } from './find-parts.js';
import type { Folder, FolderEntry } from './folder.js';
import { isPartList } from './part-list.js';
import { readingAhead } from './read-ahead.js';
import { type Export, readExport, requireUnchanged } from './read-export.js';
import { parseS3Url, type S3Path, S3Store, s3Url } from './s3-store.js';

/** What Redshift, Snowflake and BigQuery append to the start of a name. No digit is left to chance. */
const PART_SUFFIX =
  /^(_?(\d{4}_part_\d+|manifest)|_\d{1,3}_\d+_\d+|[_-]?0\d{11})(\..*)?$|^0\d\d(\.(gz|zst|parquet))?$/;

/** Reads an object, a prefix or a Redshift manifest. */
export async function readS3(given: Source, context: ReadContext): Promise<Reading> {
  const source = withDefaults(given);
  using store = storeFor(source, context.signal);
  const name = source.newestFolder
    ? (await newestFolder(folderAt(store, source.location))).name
    : source.location;
  return await readExport(exportAt(store, name, source), source, context);
}

/** Reads some of the parts of an export that `readS3` has split. */
export async function readS3Share(
  source: Source,
  split: Split,
  parts: readonly PartName[],
  context: ReadContext,
): Promise<ShareTally> {
  using store = storeFor(source, context.signal);
  const agreement = new Agreement();
  try {
    const entries = readingAhead(parts.map((part) => store.reopen(part)));
    const { rows, emptyRows, notes } = await readParts(entries, source, context, agreement);
    return { rows, emptyRows, notes, traits: agreement.traits() };
  } catch (error) {
    // An export that is being replaced looks broken, but will not stay so.
    if (isError(error, 'SourceInvalid', 'SourceUnreadable'))
      await requireS3Unchanged(source, split, context.signal);
    throw error;
  }
}

export async function requireS3Unchanged(
  source: Source,
  { folder, origin }: Split,
  signal: AbortSignal,
): Promise<void> {
  using store = storeFor(source, signal);
  await requireUnchanged(exportAt(store, folder, withDefaults(source)), origin.tag);
}

function withDefaults(source: Source): Source {
  return { ...source, settle: source.settle ?? SOURCE_DEFAULTS.settle };
}

function storeFor({ sourceTimeout }: Source, signal: AbortSignal): S3Store {
  return new S3Store(sourceTimeout ?? SOURCE_DEFAULTS.sourceTimeout, signal);
}

function isFolder({ key }: S3Path): boolean {
  return key === '' || key.endsWith('/');
}

function folderAt(store: S3Store, url: string): Folder {
  const path = parseS3Url(url);
  return s3Folder(store, isFolder(path) ? path : { ...path, key: `${path.key}/` });
}

function exportAt(store: S3Store, name: string, source: Source): Export {
  const path = parseS3Url(name);
  const folder = folderAt(store, name);
  const foundBy = (look: () => Promise<FoundParts>): Export => ({
    name,
    versionsAreExact: true,
    isRemote: true,
    // A multipart upload, whose ETag ends in the number of its pieces, has the time at which it began.
    mayBeNewer: ({ version }) => /-\d+"?$/.test(version),
    findParts: look,
  });

  if (isFolder(path)) return foundBy(() => findParts(folder, source));
  return foundBy(async () => {
    const object = await store.find(path);
    if (object && isPartList(path.key) && !source.format) return findListedParts(object, folder, []);
    if (object && object.size > 0) return { parts: [object], complete: true };

    // Some tools stand an empty object in for a folder.
    let entries = await folder.list();
    if (entries.length === 0 && object) return { parts: [object], complete: true };
    if (entries.length === 0) entries = await partsNamedAfter(store, path);
    if (entries.length > 0)
      return findParts({ ...folder, name: source.location, list: async () => entries }, source);
    const message = `${source.location} does not exist. Check the name, and that the export has run.`;
    throw new CohortSyncError('SourceUnreadable', message);
  });
}

/** `cohort1` takes in `cohort1_0_0_0.csv` and `cohort10000_part_00`, but nothing of `cohort10`. */
async function partsNamedAfter(store: S3Store, stem: S3Path): Promise<FolderEntry[]> {
  const start = stem.key.slice(stem.key.lastIndexOf('/') + 1);
  const endsWord = /[_-]$/.test(start);
  return (await store.list(stem, 'shallow')).filter(({ path }) => {
    const suffix = path.slice(start.length);
    return (
      PART_SUFFIX.test(suffix) || (endsWord && (PART_SUFFIX.test(`_${suffix}`) || isAmplitudeFile(path)))
    );
  });
}

function s3Folder(store: S3Store, prefix: S3Path): Folder {
  return {
    name: s3Url(prefix),
    list: () => store.list(prefix, 'deep'),
    subfolders: () => store.subfolders(prefix),
    subfolder: (name) => s3Folder(store, { ...prefix, key: `${prefix.key}${name}/` }),
    parent: () =>
      prefix.key === '' ? undefined : s3Folder(store, { ...prefix, key: prefix.key.replace(/[^/]*\/$/, '') }),
    locate: (url) => store.find(parseS3Url(url)),
  };
}
