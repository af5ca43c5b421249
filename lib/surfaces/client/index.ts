export type { ActivityAction, ActivityEntry } from '../../activity/schema.js';
export type { Overlap } from '../../computed/schema.js';
export type { Finding } from '../../contract/doctor.js';
export { CohortSyncError, type ErrorName } from '../../contract/errors.js';
export type { Formula } from '../../contract/formula.js';
export type { GcReport } from '../../contract/gc.js';
export type { Request } from '../../contract/request.js';
export type { Outcome, Result } from '../../contract/result.js';
export type { Source } from '../../contract/source.js';
export type { CohortState, CohortStatus } from '../../contract/status.js';
export type { ErasureReceipt, SavedErasures } from '../../erasure/schema.js';
export type { ChangeBatch, Explanation, HistoryEntry, Since } from '../../history/schema.js';
export type { Switched } from '../../pausing/schema.js';
export type { PersonEntry } from '../../person/schema.js';
export type { Pin } from '../../pins/schema.js';
export { CohortClient } from './client.js';
export type { Results } from './each.js';
export type { ListedIds } from './listed-ids.js';
export type { Members } from './members.js';
export type {
  ActivityOptions,
  ApplyOptions,
  CallOptions,
  ClientOptions,
  EraseOptions,
  PinOptions,
  SyncAllOptions,
  SyncOptions,
} from './options.js';
export type { Phase, Progress } from './progress.js';
export type { MemberChanges } from './pushes.js';
