// Every consumer receives every message. It handles those of its own portions, and keeps copies of the rest in
// case their owner dies. A copy is forgotten without a look at the ledger only if the roster has not changed since
// it was published, and every peer says that it has finished its share up to a later time. On a cluster the
// ledger is always asked, because a node can miss messages while its subscribers stay connected.
import { formatCount } from '../../contract/figures.js';
import { Subscription } from '../../redis/subscription.js';
import type { Intake, Parts } from '../consumer.js';
import { type Details, peersAmong, type Roster } from '../roster.js';
import { timeoutMs } from '../settings.js';
import { atMost, every, sleepUnlessAborted } from '../timing.js';
import { CopyChecks } from './copy-checks.js';
import { Handover } from './handover.js';
import { RecentMarks } from './recent-marks.js';
import { Sorter } from './sorter.js';

/** Connects the subscription, the heartbeats and the timers to the parts that act on them. */
export class ChannelIntake implements Intake {
  readonly #parts: Parts;
  readonly #subscription: Subscription;
  readonly #marks: RecentMarks;
  readonly #sorter: Sorter;
  readonly #handover: Handover;
  readonly #checks: CopyChecks;
  readonly #closed = new AbortController();
  #joinedAt: number | undefined;

  constructor(parts: Parts) {
    const { context, ledger, reporter, beat } = parts;
    const { settings, channel, log } = context;
    this.#parts = parts;
    this.#marks = new RecentMarks(ledger, settings);
    this.#sorter = new Sorter(parts, (messages) => this.#marks.add(messages));
    this.#handover = new Handover(parts, this.#sorter);
    this.#checks = new CopyChecks(parts, this.#sorter);
    ledger.watch(() => this.#rewriteMarks());
    this.#subscription = new Subscription(context.redis, {
      channel,
      pingMs: settings.heartbeat * 1000,
      missedPings: settings.missedHeartbeats,
      onMessage: (bytes) => this.#sorter.receive(bytes),
      onLost: (error) => {
        reporter.counts.gaps++;
        log.warn(
          `The subscription is lost, and this consumer gives up its share until it is back. ${error.message}`,
        );
        beat();
      },
      onBack: (gapMs) => {
        log.warn(
          `The subscription is back after a gap of ${formatCount(Math.ceil(gapMs))} ms. What no other consumer received in that time is lost.`,
        );
        ledger.markWait.suspectLoss();
        beat();
      },
    });
  }

  get session(): number | undefined {
    return this.#subscription.session;
  }

  details(): Pick<Details, 'sharing' | 'finishedUpTo' | 'backlog'> {
    const { slots, replicas } = this.#parts.context.settings;
    const { buffer, worker } = this.#sorter;
    return { sharing: { slots, replicas }, finishedUpTo: buffer.finishedUpTo, backlog: worker.backlog };
  }

  async open(): Promise<void> {
    const { context, ledger, reporter } = this.#parts;
    const { heartbeat, lease, dedupe } = context.settings;
    const { signal } = this.#closed;
    await this.#subscription.open();
    this.#sorter.worker.start();
    void this.#checkMarks();
    void every(heartbeat * 1000, signal, () => this.#checkMarks());
    void every((lease * 1000) / 10, signal, () => {
      if (this.session !== undefined && ledger.markWait.isOver) this.#sorter.retryContested();
    });
    const auditMs = (dedupe * 1000) / 4;
    void every(auditMs, signal, () => this.#checks.audit(auditMs).catch(reporter.redisFailed));
  }

  async hear(roster: Roster, session: number | undefined, sentAt: number): Promise<void> {
    const { redis, consumerId, channel, settings } = this.#parts.context;
    const { buffer } = this.#sorter;
    const caughtUp = await this.#subscription.caughtUp(session);
    if (this.#closed.signal.aborted) return;
    // The margin is for a message that the nodes of a cluster pass on at different speeds.
    const marginMs = settings.heartbeat * 500;
    if (caughtUp) buffer.cut(roster.now, roster.now + (performance.now() - sentAt) + marginMs);

    const peers = peersAmong(roster.members, { channel, sharing: settings });
    this.#noteListing(peers.find(({ id }) => id === consumerId)?.joinedAt);
    this.#handover.follow(roster.epoch, peers);
    if (!caughtUp || !this.#handover.isFinished) return;

    const others = peers.filter(({ id }) => id !== consumerId);
    const finished = Math.min(...others.map(({ finishedUpTo = 0 }) => finishedUpTo));
    if (redis.isCluster) void this.#checks.verify(finished);
    else buffer.forget(finished);
    buffer.advance();
  }

  async close(): Promise<void> {
    const { settings, log } = this.#parts.context;
    const checked = this.#joinedAt === undefined ? undefined : this.#checkMarks();
    await atMost(timeoutMs(settings), Promise.all([this.#subscription.caughtUp(this.session), checked]));
    this.#subscription.close();
    await sleepUnlessAborted(this.#parts.ledger.markWait.remainingMs, this.#closed.signal);
    this.#closed.abort();
    const unhandled = await this.#sorter.close();
    if (unhandled === 0) return;
    log.warn(
      `Stopped with ${formatCount(unhandled)} messages waiting. Those that no other consumer received are lost.`,
    );
  }

  /** A consumer that is or was off the roster cannot tell whether a failover has lost marks, and assumes so. */
  #noteListing(joinedAt: number | undefined): void {
    if (joinedAt === undefined) return this.#parts.ledger.markWait.suspectLoss();
    if (this.#joinedAt !== undefined && this.#joinedAt !== joinedAt) {
      this.#parts.ledger.markWait.suspectLoss();
      this.#rewriteMarks();
    }
    this.#joinedAt = joinedAt;
    this.#marks.age();
  }

  #rewriteMarks(): void {
    this.#marks.noteLoss();
    this.#marks.restore().catch(this.#parts.reporter.redisFailed);
  }

  #checkMarks(): Promise<void> {
    return this.#marks.check().catch(this.#parts.reporter.redisFailed);
  }
}
