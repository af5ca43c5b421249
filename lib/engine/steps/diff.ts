import type { PartitionTask } from '../../contract/steps.js';
import { withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { Checkpoints } from '../moving/checkpoints.js';
import { PartitionWorker } from '../moving/partition-worker.js';
import { withWriterLease } from '../moving/writer-lease.js';

/**
 * Applies one partition of a move to the index. If the record has moved on, it just returns: Promote goes
 * by the record, and sends an unfinished move back to Plan.
 */
export async function diff(task: PartitionTask, context: StepContext): Promise<PartitionTask> {
  const finished = await withLease(context, task.job, 'applying', (lease) => {
    lease.require((record) => record.move?.id === task.move && !record.damage);
    return withWriterLease(lease, async (writer) => {
      const checkpoints = new Checkpoints(lease, writer);
      const worker = new PartitionWorker(task, await checkpoints.begin(), { lease, writer, checkpoints });
      return worker.run().catch(async (error: unknown) => {
        // Told to stop, it still keeps what it has done.
        if (context.signal.aborted) await worker.checkpoint();
        throw error;
      });
    });
  });
  return { ...task, more: finished === false };
}
