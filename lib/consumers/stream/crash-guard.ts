// Finds the message whose handler kills the process. Redis's own delivery count cannot: it rises for every
// entry that the dead consumer had read, and also while a live one is merely slow.
//
// So before the handler starts on an entry that was taken over, Redis is told who runs it. If the next consumer
// finds that name still there, it counts a death. One death proves nothing, because other handlers were running
// too. From then on the entry runs alone, and further deaths are its own.
import type { Context } from '../context.js';
import { streamDeathsKey } from '../group-keys.js';
import { REDIS_RETRY_MS } from '../handling/mark-writer.js';
import type { Assignment, Attempt, Guard } from '../handling/worker.js';
import type { Reporter } from '../reporter.js';
import { runScript } from '../scripts.js';
import { timeoutMs } from '../settings.js';
import { atMost, sleepUnlessAborted, unlessAborted } from '../timing.js';
import { Turns } from './turns.js';

const DEATHS_TO_RUN_ALONE = 1;
/** Two of them alone, so that one unrelated kill cannot condemn a message. */
const DEATHS_TO_GIVE_UP = 3;
const COUNT_KEPT_MS = 86_400_000;

/** The stream entry that a message came in. */
export interface StreamEntry {
  readonly id: string;
  /** It was delivered before, to a consumer that did not acknowledge it. */
  readonly takenOver: boolean;
}

export class CrashGuard implements Guard<StreamEntry> {
  readonly #context: Context;
  readonly #reporter: Reporter;
  readonly #turns = new Turns();

  constructor(context: Context, reporter: Reporter) {
    this.#context = context;
    this.#reporter = reporter;
  }

  async run({ origin: entry }: Assignment<StreamEntry>, attempt: Attempt): Promise<void> {
    if (!entry.takenOver) {
      await this.#turns.together(attempt.run);
      return;
    }

    const deaths = await this.#turns.together(() => this.#runBelow(DEATHS_TO_RUN_ALONE, entry, attempt));
    if (deaths < DEATHS_TO_RUN_ALONE) return;
    await this.#turns.alone(async () => {
      // A death must not undo the others' work, and a later one must not be blamed on this entry.
      await attempt.marksWritten();
      if ((await this.#runBelow(DEATHS_TO_GIVE_UP, entry, attempt)) >= DEATHS_TO_GIVE_UP) {
        const reason = `${DEATHS_TO_GIVE_UP} consumers died while they handled it, the last two with no other message running.`;
        attempt.giveUp(reason, DEATHS_TO_GIVE_UP);
      }
      await attempt.marksWritten();
    });
  }

  /** Runs the attempt if the entry has seen fewer deaths than `limit`. Returns how many it has seen. */
  async #runBelow(limit: number, entry: StreamEntry, attempt: Attempt): Promise<number> {
    const deaths = await this.#announce(limit, entry, attempt.halted);
    if (deaths >= limit) return deaths;
    // After a success there is nothing to take back: the done mark keeps the entry from being run again.
    if (await attempt.run()) return deaths;
    const withdrawn = this.#countDeaths(entry, 0).catch(this.#reporter.redisFailed);
    await atMost(timeoutMs(this.#context.settings), withdrawn);
    return deaths;
  }

  /** Keeps trying while Redis is away. Once the worker has halted it answers 0, as no handler starts any more. */
  async #announce(limit: number, entry: StreamEntry, halted: AbortSignal): Promise<number> {
    while (!halted.aborted) {
      const deaths = await unlessAborted(
        halted,
        this.#countDeaths(entry, limit).catch(this.#reporter.redisFailed),
      );
      if (typeof deaths === 'number') return deaths;
      await sleepUnlessAborted(REDIS_RETRY_MS, halted);
    }
    return 0;
  }

  async #countDeaths(entry: StreamEntry, limit: number): Promise<number> {
    const { redis, prefix, channel, group, consumerId } = this.#context;
    const key = streamDeathsKey(prefix, channel, group, entry.id);
    return Number(await runScript(redis, 'count-deaths', [key], [consumerId, limit, COUNT_KEPT_MS]));
  }
}
