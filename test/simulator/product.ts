// All that the simulator takes from the product: its client and keeper, the way in for dated pushes, and the
// seam through which it reaches Redis.

export { resolveSettings } from '../../lib/contract/settings.js';
export { type Argument, type Command, command, type WireCommand } from '../../lib/redis/commands.js';
export { bytesOf, type Pipeline, pipelineOf } from '../../lib/redis/pipeline.js';
export { Primary } from '../../lib/redis/primary.js';
export { explainRedisError } from '../../lib/redis/redis-errors.js';
export { Scripts } from '../../lib/redis/scripts.js';
export { SLOT_COUNT, slotOf } from '../../lib/redis/slots.js';
export { Wire } from '../../lib/redis/wire.js';
export { withStore } from '../../lib/store/store.js';
export {
  type ClientOptions,
  CohortClient,
  type CohortStatus,
  CohortSyncError,
  type Result,
  type SyncOptions,
} from '../../lib/surfaces/client/index.js';
export { storeLocationOf } from '../../lib/surfaces/client/target.js';
export { watchExpiries } from '../../lib/surfaces/runner/expiry-watch.js';
export { Keeper } from '../../lib/surfaces/runner/keeper.js';
export { acceptAndKeep } from '../../lib/vault/keep.js';
export { watched } from '../../lib/vault/situation.js';
