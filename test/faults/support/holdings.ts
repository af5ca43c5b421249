// The keys that a record answers for, worked out from its raw fields and not by the protocol's code.
import { decodeLabels, decodeNumbers } from '../../../lib/blocks/bucket-lists.js';
import { decodeManifest, filledBuckets } from '../../../lib/blocks/manifest.js';

export interface Holdings {
  /** The `lastModified` of the live version. */
  readonly version: number | undefined;
  /** The keys of the live and the previous version and of a move's ends, without `<prefix>:bucket:`. */
  readonly buckets: ReadonlySet<string>;
  /** Those of the change sets in reach. */
  readonly changes: ReadonlySet<string>;
}

export function holdingsOf(cohort: string, fields: Readonly<Record<string, string>>): Holdings {
  const { live, previous, move, versions, lastModified, parts } = Object.assign(
    {},
    ...[fields.state ?? '{}', fields.work ?? '{}'].map((json) =>
      JSON.parse(json, (_, value) => (value?.['\0'] ? fields[value['\0']] : value)),
    ),
  );
  const keysOf = (id: string): string[] => {
    const { manifest, overrides = '', owners } = versions[id];
    const ownerOf = decodeLabels(owners);
    return [manifest, overrides].flatMap((encoded, part) =>
      filledBuckets(decodeManifest(encoded)).map(
        (bucket) => `${cohort}:${ownerOf.get(bucket) ?? id}:${part * 256 + bucket}`,
      ),
    );
  };
  const sets = Object.entries(fields)
    .filter(([name]) => name.startsWith('changes:') && Number(name.slice(8)) >= parts.history.reach)
    .map(([, value]) => JSON.parse(value));
  return {
    version: live && lastModified,
    buckets: new Set(
      [...new Set([live, previous?.version, move?.from, move?.to])].filter(Boolean).flatMap(keysOf),
    ),
    changes: new Set(
      sets.flatMap(({ id, buckets }) => decodeNumbers(buckets).map((at) => `@changes:${cohort}:${id}:${at}`)),
    ),
  };
}
