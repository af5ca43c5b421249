// The body of Amplitude's cohort download, which `serve` streams and the proxy keeps as a blob.
import type { IdList } from '../blocks/diff.js';
import type { StoredVersion } from '../core/record.js';
import { readVersion } from '../history/members.js';
import { DamagedVersion } from '../store/buckets.js';
import type { ReadStore } from '../store/store.js';

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];

/** What Amplitude says of a cohort, in its own order. */
export interface Heading {
  readonly cohortId: string;
  readonly groupType: string;
  readonly lastModified: number;
  readonly size: number;
}

export function headingJson({ cohortId, groupType, lastModified, size }: Heading): string {
  return JSON.stringify({ cohortId, groupType, lastModified, size });
}

/** All that comes before the first id. */
export function bodyStart(heading: Heading): Buffer {
  return Buffer.from(`${headingJson(heading).slice(0, -1)},"memberIds":[`);
}

export const BODY_END: Buffer = Buffer.from(']}');

/** It throws before its last bytes unless the members are exactly those of the heading. */
export async function* cohortBody(
  store: ReadStore,
  version: StoredVersion,
  heading: Heading,
): AsyncGenerator<Buffer> {
  yield bodyStart(heading);
  let sent = 0;
  for await (const ids of readVersion(store, version)) {
    yield jsonStrings(ids, sent === 0);
    sent += ids.length;
  }
  if (sent !== heading.size) throw new DamagedVersion(version);
  yield BODY_END;
}

/** The ids as elements of a JSON array. An id is valid UTF-8 with no control characters, so only two bytes need escaping. */
export function jsonStrings(ids: IdList, startsArray: boolean): Buffer {
  let most = 0;
  ids.forEach((_bytes, start, end) => {
    most += 2 * (end - start) + 3;
  });
  const json = Buffer.allocUnsafe(most);
  let used = 0;
  ids.forEach((bytes, start, end) => {
    let out = used;
    json[out++] = COMMA;
    json[out++] = QUOTE;
    for (let at = start; at < end; at++) {
      const byte = bytes[at]!;
      if (byte === QUOTE || byte === BACKSLASH) json[out++] = BACKSLASH;
      json[out++] = byte;
    }
    json[out++] = QUOTE;
    used = out;
  });
  return json.subarray(startsArray ? 1 : 0, used);
}
