import { posix } from 'node:path';
import { CohortSyncError, isError } from '../../contract/errors.js';
import type { Source } from '../../contract/source.js';
import { isAmplitudeFile, newestSync } from './amplitude-files.js';
import { committedParts } from './commit-logs.js';
import { dayIn, isDated, isDatePart } from './dated-folders.js';
import { type Folder, type FolderEntry, isHidden } from './folder.js';
import { isPartList, partsInList } from './part-list.js';
import { requireDeclaredCount, requireOneSeries } from './part-names.js';
import { belongTogether, partsOfOneRun, requireNoLeftovers } from './runs.js';

/** The files that make up an export at one moment. */
export interface FoundParts {
  readonly parts: readonly FolderEntry[];
  /** Whether its producer has said that these are all. */
  readonly complete: boolean;
}

/** Checksums, signatures, signs of completion, and what editors and operating systems leave beside a file. */
const NOT_DATA =
  /(\$folder\$|\.(crc|md5|sha\d*|sig|metadata|done|ok|ready|success)|-manifest\.csv|Zone\.Identifier)$|(^|\/)((readme|(md5|sha\d+|check)sums?)(\.\w+)?|thumbs\.db|desktop\.ini|~\$[^/]*)$/i;
const TABLE_FORMAT = /(^|\/)(_delta_log|\.hoodie)\/|(^|\/)metadata\/[^/]*\.metadata\.json$/;
const SPARK_PART = /(^|\/)(part-\d{5}-.*c\d{3}|(run-.*-)?part-(block-\d+-)?[mr]-\d{5})[^/]*$/;

/** Tells the export in a folder from whatever else lies there. */
export async function findParts(folder: Folder, source: Source): Promise<FoundParts> {
  const entries = await folder.list();
  if (
    entries.some(({ path }) => TABLE_FORMAT.test(path)) ||
    (entries.some(({ path }) => path.endsWith('.parquet')) && (await isInTable(folder)))
  ) {
    throw invalid(
      `${folder.name} is all or part of a Delta, Iceberg or Hudi table, whose files include deleted rows. Export a query of it.`,
    );
  }
  const { parts: visible, logged } = await committedParts(
    entries.filter(({ path }) => !path.split('/').some(isHidden) && !NOT_DATA.test(path)),
    entries,
  );
  const successFiles = new Map(
    entries
      .filter(({ path }) => posix.basename(path) === '_SUCCESS')
      .map((entry) => [posix.dirname(entry.path), entry]),
  );

  const partLists = visible.filter(({ path }) => isPartList(path));
  if (partLists.length > 1) {
    throw invalid(
      `${folder.name} holds ${partLists.length} manifests. Name one of them, or pass --newest-folder.`,
    );
  }
  const [partList] = partLists;
  if (visible.some(({ path }) => isAmplitudeFile(path)))
    return { parts: newestSync(visible, folder.name), complete: true };
  if (!successFiles.has('.') && !(partList && !partList.path.includes('/')))
    requireOneDate(visible, folder, source);
  if (partList) return findListedParts(partList, folder, entries);

  const successFileOf = ({ path }: FolderEntry): FolderEntry | undefined => {
    let parent = posix.dirname(path);
    while (parent !== '.' && parent !== '/' && !successFiles.has(parent)) parent = posix.dirname(parent);
    return successFiles.get(parent);
  };
  const hasSuccessFile = successFiles.size > 0 && visible.every(successFileOf);
  // A success file that is older than a part may be an earlier export's, or merely have been copied first.
  const complete = hasSuccessFile && visible.every((part) => part.modified <= successFileOf(part)!.modified);
  const writesSuccessFile =
    successFiles.size > 0 ||
    visible.some(({ path }) => SPARK_PART.test(path)) ||
    entries.some(({ path }) => /(^|\/)_temporary\//.test(path));
  if (source.successMarker ? !complete : (source.successMarker ?? writesSuccessFile) && !hasSuccessFile) {
    throw new CohortSyncError(
      'SourceUnavailable',
      `${folder.name} has no ${hasSuccessFile ? 'up-to-date ' : ''}_SUCCESS file, so it may still be being written. Try again when it is complete, or pass --no-success-marker if its producer writes none.`,
    );
  }
  if (visible.length === 0 && !hasSuccessFile) {
    throw new CohortSyncError(
      'SourceUnreadable',
      `${folder.name} holds no data files. Check the name, and that the export has run.`,
    );
  }
  // What a commit log has added belongs to the export, whichever run wrote it.
  if (visible.every(({ path }) => logged.has(path))) return { parts: visible, complete };
  const parts = partsOfOneRun(visible, folder.name, source, hasSuccessFile);
  if (!complete) requireNoLeftovers(parts, folder.name, source);
  requireDeclaredCount(parts, folder.name);
  if (!belongTogether(source)) requireOneSeries(parts, folder.name, hasSuccessFile);
  return { parts, complete };
}

/** A table keeps its log above its partitions, or beside its `data`. A folder that may not be listed shows none. */
async function isInTable(folder: Folder): Promise<boolean> {
  const name = posix.basename(folder.name);
  const parent = (name === 'data' || name.includes('=')) && folder.parent();
  if (!parent) return false;
  try {
    const beside = await parent.subfolders();
    if (beside.some((other) => TABLE_FORMAT.test(`${other}/`))) return true;
    const logs = beside.includes('metadata') ? await parent.subfolder('metadata').list() : [];
    return logs.some(({ path }) => TABLE_FORMAT.test(`metadata/${path}`)) || (await isInTable(parent));
  } catch (error) {
    if (isError(error, 'SourceUnreadable', 'SourceTooLarge')) return false;
    throw error;
  }
}

export async function findListedParts(
  partList: FolderEntry,
  folder: Pick<Folder, 'locate'>,
  listed: readonly FolderEntry[],
): Promise<FoundParts> {
  const parts = await partsInList(partList, folder, listed);
  return { parts, complete: parts.every(({ modified }) => modified <= partList.modified) };
}

/** The union of every day's export is not the cohort. */
function requireOneDate(parts: readonly FolderEntry[], folder: Folder, source: Source): void {
  if (source.newestFolder || belongTogether(source)) return;
  const dated = parts.map(({ path }) => path.split('/').slice(0, -1)).filter(([top]) => top && isDated(top));
  const folders = new Set(dated.map((segments) => segments.filter(isDatePart).join('/')));
  const orAll = '--no-newest-folder to read them all as one cohort';
  if (folders.size > 1) {
    throw invalid(
      `${folder.name} holds ${folders.size} dated folders. Pass --newest-folder to read the newest, or ${orAll}.`,
    );
  }
  const days = new Set(parts.flatMap(({ path }) => dayIn(path) ?? []));
  if (days.size > 1) {
    throw invalid(
      `${folder.name} holds files of ${days.size} dates. Name the file or folder of one export, or pass ${orAll}.`,
    );
  }
}

function invalid(message: string): CohortSyncError {
  return new CohortSyncError('SourceInvalid', message);
}
