// A feature keeps its own state in a *part* of the record, so that it changes in the same write as the rest.

import * as z from 'zod';
import type { CohortRecord, Draft, Frozen } from './record.js';

export interface RecordPart<State> {
  of(record: Pick<CohortRecord, 'parts'>): Frozen<State> | undefined;
  /** The state itself, to be changed in place. */
  edit(record: Draft): State | undefined;
  set<Value extends State | undefined>(record: Draft, state: Value): Value;
}

export function partOfRecord<State extends object>(
  name: string,
  schema: z.ZodType<State>,
): RecordPart<State> {
  const checked = new WeakSet<object>();
  const read = ({ parts }: Pick<CohortRecord, 'parts'>): State | undefined => {
    const state = parts?.[name] as State | undefined;
    if (state && !checked.has(state)) {
      schema.parse(state);
      checked.add(state);
    }
    return state;
  };
  return {
    of: (record) => read(record) as Frozen<State> | undefined,
    edit: read,
    set: (record, state) => {
      if (state || record.parts) record.parts = { ...record.parts, [name]: state };
      return state;
    },
  };
}

/** Sets a further field of the record's hash in the write that stores the record. No value removes the field. */
export function attach(record: Draft, field: string, value: string | undefined): void {
  (record.attachments ??= {})[field] = value;
}
