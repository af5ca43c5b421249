import { posix } from 'node:path';
import { CohortSyncError } from '../../contract/errors.js';
import type { FolderEntry } from './folder.js';

/** `<project>_<cohort>_<time>_<kind>_<key>.csv` */
const SYNC_FILE =
  /^(?<cohort>\d+_[^_]+)_(?<time>\d.*?)_(?<kind>entering|exiting|existing)(_.*)?\.csv(\.gz)?$/;

export function isAmplitudeFile(path: string): boolean {
  return SYNC_FILE.test(posix.basename(path));
}

/** Of the files that Amplitude's syncs have left, those with the members of the newest. */
export function newestSync(entries: readonly FolderEntry[], folder: string): FolderEntry[] {
  const files = entries.map((entry) => {
    const { cohort, time = '', kind } = SYNC_FILE.exec(posix.basename(entry.path))?.groups ?? {};
    return { entry, cohort, time, kind };
  });
  const other = files.find(({ cohort }) => cohort !== files[0]!.cohort);
  if (other) {
    const message = `${folder} holds more than one Amplitude cohort's files, such as ${files[0]!.entry.path} and ${other.entry.path}. Give each cohort a folder, or end an S3 source with <project>_<cohort>_.`;
    throw new CohortSyncError('SourceInvalid', message);
  }
  const newest = files.reduce((latest, { time }) => (time > latest ? time : latest), '');
  return ['entering', 'existing'].flatMap((wanted) => {
    const found = files.filter(({ time, kind }) => time === newest && kind === wanted);
    if (found.length > 0) return found.map(({ entry }) => entry);
    const message = `Amplitude's sync of ${newest} in ${folder} has no ${wanted} file yet. Try again when it is complete.`;
    throw new CohortSyncError('SourceUnavailable', message);
  });
}
