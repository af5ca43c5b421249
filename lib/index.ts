export { Bridge, type BridgeOptions } from './consumers/bridge.js';
export type { ConsumerLog, ConsumerOptions } from './consumers/context.js';
export { ConsumerGroup, StreamGroup } from './consumers/groups.js';
export { type Message, type MessageHandler, UnusableMessage } from './consumers/message.js';
export type { ConsumerCounts } from './consumers/reporter.js';
export type { ConsumerSettings } from './consumers/settings.js';
export type { Promotion } from './contract/channels.js';
export { CohortSyncError, type ErrorName } from './contract/errors.js';
export type { IdScheme } from './contract/id-scheme.js';
export type { AmplitudeLayout } from './contract/names.js';
export type { AnyAction as Action, Request } from './contract/request.js';
export type { Outcome, Result } from './contract/result.js';
export type { Settings } from './contract/settings.js';
export type { Source } from './contract/source.js';
export type { CohortState, CohortStatus } from './contract/status.js';
export { HistoryTooShort, type MemberChange, type Since } from './history/schema.js';
export { type ConnectOptions, connectRedis } from './login/connect.js';
export {
  type CohortChanges,
  type CohortDescription,
  CohortReader,
  type ReaderOptions,
} from './surfaces/reader/client.js';
export { CohortHook, type CohortHookOptions } from './surfaces/reader/openfeature.js';
export type { PromotionOptions, PromotionSubscription } from './surfaces/reader/promotions.js';
