// How a record is laid out in the fields of its hash (rule 16). It is migrated as it is read, and its next
// write stores it in today's format.

import { LRUCache } from 'lru-cache';
import type { z } from 'zod';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { Draft } from '../../core/record.js';
import { describe, recordSchema } from '../../core/record.js';
import { fromFormat1 } from './from-1.js';
import { fromFormat2 } from './from-2.js';
import type { Migration, StoredRecord } from './migration.js';
import { parseApart, stringifyApart } from './texts.js';

/** Each brings a record up from the format of its number. Add one whenever what is stored changes. */
const MIGRATIONS: readonly Migration[] = [fromFormat1, fromFormat2];

export const FORMAT = MIGRATIONS.length + 1;

/** A record is read from these, and from those that `texts` lists. Only format 2 has `extension`. */
export const RECORD_FIELDS = ['texts', 'format', 'state', 'work', 'extension'] as const;

/** `format` is absent when there is no record. */
export type RecordFields = Readonly<Record<string, string | undefined>>;

const WORK = { lease: true, writers: true, waiters: true, generation: true, move: true } as const;
const [workSchema, stateSchema] = [recordSchema.pick(WORK), recordSchema.omit(WORK)];

/** By the field `state`, its JSON once checked. A refresh reads its record many times for each change of that field. */
const checkedStates = new LRUCache<string, string>({ max: 16 });

export function decodeRecord(cohort: string, fields: RecordFields): Draft {
  assertKnownFormat(cohort, fields);
  try {
    if (formatOf(fields) === FORMAT && fields.work)
      return { ...stateIn(fields), ...workSchema.parse(parseApart(fields.work, fields)) };
    let stored: StoredRecord = {
      state: { ...parseApart(fields.state ?? '', fields), ...parseApart(fields.work ?? '{}', fields) },
      extension: JSON.parse(fields.extension ?? '{}'),
    };
    for (const migrate of MIGRATIONS.slice(formatOf(fields) - 1)) stored = migrate(stored);
    return { ...recordSchema.parse(stored.state), attachments: stored.attachments };
  } catch (cause) {
    throw new CohortSyncError(
      'DataDamaged',
      `The record of cohort ${quoted(cohort)} cannot be read. Delete that key, and the next sync will rebuild it.`,
      { cause },
    );
  }
}

function stateIn(fields: RecordFields): z.infer<typeof stateSchema> {
  const { state = '' } = fields;
  const checked = checkedStates.get(state);
  if (checked) return JSON.parse(checked);
  const parsed = stateSchema.parse(parseApart(state, fields));
  checkedStates.set(state, JSON.stringify(parsed));
  return parsed;
}

/** What changes with nearly every write is kept apart, in `work`, so that the rest need not be written again. */
export function encodeRecord(draft: Draft): RecordFields {
  const { attachments: _, ...record } = draft;
  const { lease, writers, waiters, generation, move, ...state } = record;
  const description = describe(record);
  const texts: Record<string, string> = {};
  return {
    format: String(FORMAT),
    state: stringifyApart(state, texts),
    work: stringifyApart({ lease, writers, waiters, generation, move }, texts),
    description: description && JSON.stringify(description),
    texts: Object.keys(texts).join(' ') || undefined,
    ...texts,
  };
}

/** Format 2 wrote 1 or nothing as its number, and is told by its extension. */
function formatOf({ format, extension }: RecordFields): number {
  return Number(format) > 1 ? Number(format) : extension === undefined ? 1 : 2;
}

export function assertKnownFormat(cohort: string, { format = '' }: RecordFields): void {
  if (Number(format) <= FORMAT) return;
  throw new CohortSyncError(
    'FormatTooNew',
    `Cohort ${quoted(cohort)} is stored in format ${format}, and this release knows formats up to ${FORMAT}. ` +
      'Upgrade cohort-sync.',
  );
}
