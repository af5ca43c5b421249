import { CohortSyncError } from '../../contract/errors.js';
import { type Folder, isHidden } from './folder.js';
import { patternOf } from './part-names.js';

/** `2026-05-01`, `dt=20260501T10`, `year=2026`: the year comes first, so that the digits sort by time. */
export function isDated(name: string): boolean {
  return !isHidden(name) && /^\D*(19|20)\d\d(\D|$|[01]\d(\D|$|[0-3]\d))/.test(name);
}

/** What may lie inside a dated folder and make the date more exact: `05`, `month=5`, `hour=10`. */
export function isDatePart(name: string): boolean {
  return /^((month|day|hour|hr|minute|mm|dd|hh)=)?\d\d?$/i.test(name) || isDated(name);
}

/** The first whole date in a path, as `20260501` if its year comes first. Digits amid others, or in a UUID, are no date. */
export function dayIn(path: string): string | undefined {
  const date = /(?<![\da-z])(20\d\d)([-_./]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?![\da-f])/.exec(path);
  if (date) return `${date[1]}${date[3]}${date[4]}`;
  return /(?<![\da-z])[0-3]?\d([-_.])[0-3]?\d\1(20\d\d)(?![\da-f])/.exec(path)?.[0];
}

function sortKey(name: string): string {
  return (name.match(/\d+/g) ?? []).map((digits) => digits.padStart(2, '0')).join('');
}

/** The newest dated folder, whether its date is one name or several levels. */
export async function newestFolder(parent: Folder): Promise<Folder> {
  let folder = parent;
  for (let accepts = isDated; ; accepts = isDatePart) {
    const names = (await folder.subfolders()).filter(accepts);
    if (names.length === 0) break;
    const newest = names.reduce((latest, name) => (sortKey(name) >= sortKey(latest) ? name : latest));
    // `2026-05-02_old` may be older or newer than `2026-05-02`.
    const isRival = (name: string): boolean =>
      sortKey(newest).startsWith(sortKey(name)) && patternOf(name) !== patternOf(newest);
    if (new Set(names.map((name) => name.replace(/\d.*/s, ''))).size > 1 || names.some(isRival)) {
      const message = `${folder.name} holds dated folders of several series. Keep each series in a folder of its own.`;
      throw new CohortSyncError('SourceInvalid', message);
    }
    folder = folder.subfolder(newest);
  }
  if (folder !== parent) return folder;
  const message = `${parent.name} holds no dated folder, such as 2026-05-01. Check it, or leave out --newest-folder.`;
  throw new CohortSyncError('SourceUnreadable', message);
}
