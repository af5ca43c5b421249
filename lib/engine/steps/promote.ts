import type { Run } from '../../contract/steps.js';
import { endsRequest, isApplied } from '../../core/moves.js';
import { findChangeBuckets } from '../../history/promotion.js';
import { cutHistory } from '../../history/upkeep.js';
import { isWholeBesideLive } from '../../store/buckets.js';
import { removeMarkers } from '../../store/markers.js';
import { assertOwnIndex } from '../../store/member-index.js';
import { confirmReplicated } from '../../store/store.js';
import { checkForLoss } from '../checks/loss.js';
import { fingerprintUndone } from '../checks/rejected.js';
import { withLease } from '../cohort-lease.js';
import type { StepContext } from '../context.js';
import { removeInputs } from '../inputs.js';
import { asWriter } from '../moving/writer-lease.js';
import { promoteMove } from '../promotion.js';
import { publishPromotion } from '../promotion-event.js';
import { reportResult } from '../report.js';
import { done, goTo } from '../run.js';
import { sweep } from '../sweep.js';
import { withVault } from '../vaulting.js';

/** Makes a fully applied move's version the live one. What that retires is unlinked afterwards. */
export function promote(run: Run, context: StepContext): Promise<Run> {
  return withVault(run, context, (isFirstScheme) => publish(run, context, isFirstScheme));
}

async function publish(run: Run, context: StepContext, isFirstScheme: () => void): Promise<Run> {
  const { job } = run;
  const { store, indexHost } = context;
  const next = await withLease(context, job, 'applying', async (lease) => {
    lease.require(
      ({ move, damage }) => move !== undefined && move.id === run.move?.id && isApplied(move) && !damage,
    );
    const record = await checkForLoss(lease, ({ move }) => [move?.to], isWholeBesideLive);
    if (record.damage) return undefined;
    assertOwnIndex(store, record);
    const move = record.move!;

    if (move.action === 'rollback') await fingerprintUndone(lease, record);
    if (move.to === undefined) {
      // As a writer, so that a late invocation of this step cannot take the markers of the next load.
      await asWriter(lease, async () => {
        await removeMarkers(store, job.cohort);
        if (move.action === 'delete') await removeInputs(store, job.cohort);
      });
      await confirmReplicated(store);
    }
    const published = await indexHost.publish(lease, move.to);
    if (!published) return undefined;

    const changeBuckets = await findChangeBuckets(store, record);
    const promotion = await lease.update((current, now) =>
      promoteMove(current, job, now, { ...published, changeBuckets }),
    );
    const { value: result, record: promoted } = promotion;
    if (move.action === 'sync' && !record.live && promoted.idScheme) isFirstScheme();
    reportResult(context, result);
    await publishPromotion(context, move.id, promoted, result);
    const cut = await cutHistory(store, promoted, promotion.now);
    // Releasing the lease has swept already. Sweep here only if the lease goes on, or history was cut back since.
    if (cut !== promoted || promoted.lease) await sweep(store, cut);
    if (endsRequest(move, job)) return done(run, result);

    const { action, size, added, removed } = result;
    return goTo(run, 'Plan', { earlier: { action, size, added, removed } });
  });
  return next ?? goTo(run, 'Plan');
}
