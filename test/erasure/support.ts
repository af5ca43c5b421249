import { gunzipSync } from 'node:zlib';
import { decodedBlock } from '../support/blocks.js';

/** The keys of the whole server whose name or value has the text. Blocks are decoded, and blobs unpacked. */
export async function keysHolding(site, text) {
  const found: string[] = [];
  for (const { client } of await site.primaries()) {
    for (const key of await client.keys('*')) {
      const read = { set: 'smembersBuffer', hash: 'hgetallBuffer', string: 'getBuffer' }[
        await client.type(key)
      ];
      const value = read && (await client[read](key));
      const parts = Buffer.isBuffer(value) ? [value] : Object.entries(value ?? {}).flat();
      if (key.includes(':blob:')) parts.push(gunzipSync(Buffer.from(String(value), 'base64')));
      if ([key, ...parts].some((part) => decodedBlock(part).includes(text))) found.push(key);
    }
  }
  return found.sort();
}
