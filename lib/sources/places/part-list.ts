import * as z from 'zod';
import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError } from '../../contract/errors.js';
import { REQUESTS_AT_ONCE } from '../limits.js';
import { type Folder, type FolderEntry, parsedJson } from './folder.js';

const partListSchema = z.object({
  entries: z.array(
    z.object({
      url: z.string().regex(/^s3:\/\/[^/]+\/./),
      meta: z
        .object({ content_length: z.number().optional(), record_count: z.number().optional() })
        .optional(),
    }),
  ),
});

/** A part list is what Redshift calls a manifest. It appends `manifest` to the prefix that it was given. */
export function isPartList(path: string): boolean {
  return /manifest(\.json)?$/.test(path);
}

/** The parts that a list names, each of which must be there as it is described. */
export async function partsInList(
  partList: FolderEntry,
  folder: Pick<Folder, 'locate'>,
  listed: readonly FolderEntry[],
): Promise<FolderEntry[]> {
  const byName = new Map(listed.map((entry) => [entry.name, entry]));
  const entries = await entriesOf(partList);
  const found = await mapAtOnce(
    entries,
    REQUESTS_AT_ONCE,
    async ({ url }) => byName.get(url) ?? folder.locate(url, listed),
  );
  const parts: FolderEntry[] = [];
  for (const [at, { url, meta }] of entries.entries()) {
    const part = found[at];
    if (!part) {
      const message = `${partList.name} names ${url}, which does not exist. Export it again.`;
      throw new CohortSyncError('SourceUnreadable', message);
    }
    if (meta?.content_length !== undefined && meta.content_length !== part.size) {
      const message = `${part.name} has ${part.size} bytes, and its manifest says ${meta.content_length}. Wait for the export to end, or run it again.`;
      throw new CohortSyncError(
        part.modified > partList.modified ? 'SourceUnavailable' : 'SourceInvalid',
        message,
      );
    }
    parts.push({ ...part, records: meta?.record_count });
  }
  return parts;
}

async function entriesOf(partList: FolderEntry): Promise<z.infer<typeof partListSchema>['entries']> {
  const list = await parsedJson(partList, partListSchema);
  if (list) return list.entries;
  const message = `${partList.name} is not a Redshift manifest, which is JSON with entries[].url. Export it again, or rename it.`;
  throw new CohortSyncError('SourceInvalid', message);
}
