/** JSON as an earlier release wrote it. Today's schema checks it once it has been migrated. */
// oxlint-disable-next-line typescript/no-explicit-any
export type OldJson = any;

export interface StoredRecord {
  readonly state: OldJson;
  readonly extension?: OldJson;
  /** Fields of the hash that the next write must set, or with no value, remove. */
  readonly attachments?: Record<string, string | undefined>;
}

/** It spells out the names and figures of its day, so that no later change of the code can alter its result. */
export type Migration = (stored: StoredRecord) => StoredRecord;
