import { listActivity } from '../../activity/list.js';
import { lookUpEach } from '../../bulk/look-up.js';
import { findBehind } from '../../computed/behind.js';
import { countOverlap } from '../../computed/overlap.js';
import type { GcPass } from '../../contract/gc.js';
import type { StepContext } from '../../engine/context.js';
import { expirePins } from '../../engine/upkeep/expiring.js';
import { explain } from '../../engine/upkeep/explain.js';
import { collectGarbage } from '../../engine/upkeep/gc.js';
import { readHeldSamples } from '../../engine/upkeep/held-samples.js';
import { keepAndRestore, restore } from '../../engine/upkeep/keeping.js';
import { readAllStatuses, readStatus } from '../../engine/upkeep/status.js';
import { verifyAll } from '../../engine/upkeep/verify-all.js';
import { scheduleLook } from '../../expiry/timetable.js';
import { readChangePage } from '../../history/change-pages.js';
import { readHistory, readRecentSizes } from '../../history/list.js';
import { setAllPaused, setPaused } from '../../pausing/pause.js';
import { explainPerson } from '../../person/explain-person.js';
import { changePins } from '../../pins/change.js';
import { listPins } from '../../pins/list.js';
import { cancelPush } from '../../pushes/receiving/accept.js';
import { readMemoryUse } from '../../store/memory.js';
import { requireNoLoss } from '../../vault/gate.js';
import { readVaultStatus } from '../../vault/input.js';
import { acceptAndKeep, NotKept } from '../../vault/keep.js';
import { LookUps } from '../reader/vouching/look-ups.js';
import { answerErasureCall } from './erasure-calls.js';
import type { HandlerHost } from './host.js';
import { readMemberPage } from './member-pages.js';
import { deciderOf, noteCall } from './noting.js';
import type { AdminCall, AdminReplies, UnkeptReply } from './schema.js';

/** Lambda's limit on a reply is 6 MB. */
const REPLY_BYTES = 4_000_000;

/** Does for a command outside the VPC what it would do on Redis itself. */
export function administer(call: AdminCall, context: StepContext, host: HandlerHost): Promise<unknown> {
  return answer(call, context, host).catch((error: unknown): UnkeptReply => {
    if (error instanceof NotKept) return { notKept: error.message, reply: error.value };
    throw error;
  });
}

async function answer(
  call: AdminCall,
  context: StepContext,
  host: HandlerHost,
): Promise<AdminReplies[keyof AdminReplies]> {
  const { store } = context;
  const lookUps = new LookUps();
  const decide = deciderOf(call, context);
  switch (call.operation) {
    case 'status':
      return call.cohort === undefined ? readAllStatuses(store) : [await readStatus(store, call.cohort)];
    case 'memberships':
      return lookUps.cohortsOf(store, call.groupType, call.id);
    case 'membershipsOfEach':
      return lookUpEach(
        call.ids,
        (id) => lookUps.cohortsOf(store, call.groupType, id, call.hashedIn),
        REPLY_BYTES,
      );
    case 'person':
      await requireNoLoss(store);
      return explainPerson(store, call, (groupType, id) => lookUps.check(store, groupType, id));
    case 'members':
      return readMemberPage(store, call.cohort, call.from);
    case 'history':
      return readHistory(store, call.cohort);
    case 'heldSamples':
      return readHeldSamples(store, call.cohort, call.digest);
    case 'recentSizes':
      return Promise.all(call.cohorts.map((cohort) => readRecentSizes(store, cohort)));
    case 'changes':
      return readChangePage(store, call);
    case 'explain':
      return explain(store, call.cohort, call.id);
    case 'pins':
      return listPins(store, call.cohort, call.from);
    case 'changePins':
      return decide({ kind: 'cohort', cohort: call.cohort }, async () => {
        const erased = await changePins(store, call);
        await scheduleLook(store, call.cohort);
        return erased;
      });
    case 'expirePins':
      return { cohorts: await expirePins(context, call.cohort) };
    case 'push':
      return acceptAndKeep(
        context,
        { ...call.push, by: call.by, reason: call.reason },
        {
          config: host.configOf(call.push.cohort),
          settings: call.settings,
        },
      );
    case 'cancelPush':
      return cancelPush(store, call.cohort, call.key).then(() => null);
    case 'setPaused':
      return decide({ kind: 'cohort', cohort: call.cohort }, () =>
        setPaused(store, call.cohort, call.paused).then(() => readStatus(store, call.cohort)),
      );
    case 'overlap':
      return countOverlap(call, context);
    case 'behind':
      return findBehind(store, call);
    case 'setAllPaused':
      return decide({ kind: 'all' }, () => setAllPaused(store, call.paused, call));
    case 'activity':
      return listActivity(store, call);
    case 'memory':
      return readMemoryUse(store);
    case 'vault':
      return (await readVaultStatus(store)) ?? null;
    case 'keep':
      return keepAndRestore(call.pass, context);
    case 'restore':
      return restore(call, context).then((restored) => noteCall(call, context).then(() => restored));
    case 'verify':
      await requireNoLoss(store);
      return verifyAll(
        { ...call.pass, latencyBudget: call.pass.latencyBudget ?? host.configOf()?.settings.latencyBudget },
        context,
      );
    case 'gc':
      return collectGarbage(withLeaseOf(host, call.pass), context);
    default:
      return answerErasureCall(call, context, decide);
  }
}

/** Only the lease: a deployment's `keepPrevious` would override what each cohort was promoted with. */
export function withLeaseOf(host: HandlerHost, pass: GcPass): GcPass {
  return { ...pass, settings: { lease: host.configOf()?.settings.lease, ...pass.settings } };
}
