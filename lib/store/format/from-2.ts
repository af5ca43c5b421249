// A record is stored in two parts. A command of format 1 rewrites `state` with only the fields that it knows,
// so what later formats add to a record or to a version goes in `extension`, which it never touches.
import type { Draft, Version } from '../../core/record.js';

// Not `split` or `derived`: such a command dooms their versions, so it must drop what names them too.
const EXTENSION_FIELDS: readonly (keyof Draft)[] = [
  'generation',
  'rejectedMembers',
  'expected',
  'lastSync',
  'lastChange',
  'totals',
  'drift',
  'history',
  'doomedBuckets',
  'inbox',
  'erasures',
  'hasOrphans',
  'pins',
  'idScheme',
  'firstScheme',
];
const VERSION_EXTENSION_FIELDS: readonly (keyof Version)[] = [
  'notes',
  'written',
  'source',
  'pushed',
  'checked',
  'sieved',
  'discards',
  'owners',
  'overrides',
  'surplus',
  'contentDigest',
  'pins',
];

interface Part {
  readonly versions?: Readonly<Record<string, object>>;
}

/** A field of a still later format goes back to the extension if `read`, the one that was read, had it. */
export function splitRecord(
  { versions = {}, ...record }: Part,
  read: Part,
): Record<'state' | 'extension', Part> {
  const [state, extension] = split(record, EXTENSION_FIELDS, read);
  const halves = Object.entries(versions).map(
    ([id, version]) => [id, split(version, VERSION_EXTENSION_FIELDS, read.versions?.[id])] as const,
  );
  const half = (side: 0 | 1): Part['versions'] =>
    Object.fromEntries(halves.map(([id, both]) => [id, both[side]]));
  return { state: { ...state, versions: half(0) }, extension: { ...extension, versions: half(1) } };
}

/** The state says which versions there are, as a command of format 1 may have replaced some. */
export function joinRecord(state: Part, extension: Part): Part {
  const versions = Object.entries(state.versions!).map(([id, version]) => [
    id,
    { ...version, ...extension.versions?.[id] },
  ]);
  return { ...state, ...extension, versions: Object.fromEntries(versions) };
}

function split(
  whole: object,
  added: readonly string[],
  read: object = {},
): [state: object, extension: object] {
  const isAdded = ([name]: [string, unknown]): boolean => added.includes(name) || Object.hasOwn(read, name);
  const fields = Object.entries(whole);
  return [
    Object.fromEntries(fields.filter((field) => !isAdded(field))),
    Object.fromEntries(fields.filter(isAdded)),
  ];
}
