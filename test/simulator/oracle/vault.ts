// What a vault may hold, judged by searching the bytes of its files, also of those that a killed write has left.
import type { Files } from '../disk.js';
import { EVERYONE, GROUP_TYPES, storedIdsOf } from '../people.js';
import type { Oracle } from './oracle.js';
import { demand } from './violation.js';

export function checkVault({ erased }: Oracle, files: Files, among = EVERYONE): void {
  const ids = GROUP_TYPES.flatMap((groupType) =>
    storedIdsOf(erased[groupType].read().must & among, groupType),
  );
  for (const [path, bytes] of ids.length > 0 ? files : []) {
    const text = decoded(bytes);
    const name = path.split('/').slice(3).join('/');
    demand(!ids.some((id) => text.includes(id)), 'purged', () => `The vault's ${name} holds an erased id.`);
  }
}

/** Members and pins are stored as they are, and pushes as base64 inside JSON. */
function decoded(bytes: Buffer): string {
  const text = bytes.toString('latin1');
  const strings = text.match(/(?<=")[\w+/]{8,}=*(?=")/g) ?? [];
  return [text, ...strings.map((string) => Buffer.from(string, 'base64').toString('latin1'))].join(' ');
}
