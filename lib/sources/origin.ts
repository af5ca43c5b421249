import { createHash, type Hash } from 'node:crypto';
import type { Origin, Source } from '../contract/source.js';

/** A short stand-in for anything, from which it cannot be read back. */
export function fingerprint(value: unknown): string {
  return shortened(createHash('sha256').update(JSON.stringify(value)));
}

/** The fingerprint of the list of what `describe` gives, which is never in memory as a whole. */
export function fingerprintOfEach<Item>(items: readonly Item[], describe: (item: Item) => unknown): string {
  const hash = createHash('sha256').update('[');
  for (const [at, item] of items.entries()) hash.update((at > 0 ? ',' : '') + JSON.stringify(describe(item)));
  return shortened(hash.update(']'));
}

function shortened(hash: Hash): string {
  return hash.digest('base64url').slice(0, 22);
}

/** `Origin.source`: the same bytes read in another way are another source. */
export function identityOf(source: Source, detail: string = ''): string {
  const { location, format, column, header, delimiter, encoding, idPattern, sheet } = source;
  // Left out when absent, because the origins that are stored for such a source were made without it.
  const later = [idPattern, sheet && { sheet }].filter((option) => option !== undefined);
  return `${location}#${fingerprint([format, column, header, delimiter, encoding, detail, ...later])}`;
}

/** The known origin, if it is this source's. */
export function knownOf<Known extends Origin>(identity: string, known: Known | undefined): Known | undefined {
  return known?.source === identity ? known : undefined;
}
