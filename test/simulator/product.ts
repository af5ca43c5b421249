// All that the simulator takes from the product: its client, and the seam through which it reaches Redis.

export { type Argument, type Command, command, type WireCommand } from '../../lib/redis/commands.js';
export { type Pipeline, pipelineOf, sendPipeline } from '../../lib/redis/pipeline.js';
export { Primary } from '../../lib/redis/primary.js';
export { explainRedisError } from '../../lib/redis/redis-errors.js';
export { Scripts } from '../../lib/redis/scripts.js';
export { SLOT_COUNT, slotOf } from '../../lib/redis/slots.js';
export {
  CohortClient,
  type CohortStatus,
  CohortSyncError,
  type Result,
  type SyncOptions,
} from '../../lib/surfaces/client/index.js';
