// The answers to the calls that change nothing.

import type { CohortStatus } from '../../contract/status.js';
import { covers, type KeyHolder } from '../../keyring/scope.js';
import { WITH_ALL } from '../../pausing/schema.js';
import type { CohortClient } from '../client/client.js';
import { containing, fleetOf, pageOf } from './fleet.js';
import type { CallName, Parsed, Replies, Whole } from './protocol.js';
import { Reading, Readings } from './readings.js';

const LONG_MS = 30_000;
const RECENT_ACTIVITY = 1000;

export type Answers<Names extends CallName> = {
  readonly [Name in Names]: (input: Parsed[Name], holder: KeyHolder) => Promise<Replies[Name]>;
};

export interface Views {
  readonly answers: Answers<Exclude<CallName, 'viewer' | 'act' | 'ending'>>;
  /** Reads the cohorts, so that the first page finds them ready. */
  prepare(): Promise<unknown>;
  /** Something has changed, so nothing that was read before will do. */
  readonly expire: () => void;
}

/** `liveMs` is how long a reading of what may change at any moment is shared. */
export function viewsOf(
  client: CohortClient,
  liveMs: number,
  withProgress: (status: CohortStatus) => CohortStatus,
): Views {
  const fleet = new Reading(() => readFleet(client), liveMs);
  const statuses = new Readings((cohort: string) => client.status(cohort), { keepMs: liveMs, max: 200 });
  const activities = new Readings((cohort?: string) => client.activity(cohort, { limit: RECENT_ACTIVITY }), {
    keepMs: 2 * liveMs,
    max: 20,
  });
  const overlaps = new Readings((first: string, second: string) => client.overlap(first, second), {
    keepMs: liveMs,
    max: 20,
  });
  // The last argument of these only tells one state of a cohort from the next.
  const lasting = { keepMs: LONG_MS, max: 20 };
  const histories = new Readings((cohort: string, _state: unknown) => client.history(cohort), lasting);
  const pins = new Readings((cohort: string, _state: unknown) => client.pins(cohort), { ...lasting, max: 4 });
  const trends = new Readings((cohorts: string[], _state: unknown) => client.recentSizes(cohorts), lasting);
  const samples = new Readings(
    (cohort: string, digest: string, _state: unknown) => client.heldSamples(cohort, digest),
    lasting,
  );
  const stateOf = async (cohort: string): Promise<unknown> => {
    const { lastChanged, pins } = await statuses.of(cohort).get();
    return [lastChanged, pins];
  };

  const answers: Views['answers'] = {
    async cohorts(input, holder) {
      const { value, ageSeconds } = await fleet.getPromptly();
      const covered = value.statuses.filter(({ cohort }) => covers(holder, cohort)).map(withProgress);
      return { ...fleetOf(covered, input), whole: value.whole, ageSeconds };
    },
    async trends({ cohorts }) {
      const listed = (await fleet.getPromptly()).value.statuses.filter(({ cohort }) =>
        cohorts.includes(cohort),
      );
      const sizes = await trends
        .of(
          cohorts,
          listed.map(({ lastChanged }) => lastChanged),
        )
        .get();
      return cohorts.map((cohort, at) => [cohort, sizes[at]!]);
    },
    async status({ cohort }) {
      const { value, ageSeconds } = await statuses.of(cohort).getPromptly();
      return { status: withProgress(value), ageSeconds };
    },
    samples: async ({ cohort, digest }) => samples.of(cohort, digest, await stateOf(cohort)).get(),
    async series({ cohort }) {
      const entries = (await histories.of(cohort, await stateOf(cohort)).get()).toReversed();
      return {
        times: entries.map(({ time }) => Date.parse(time)),
        sizes: entries.map(({ size }) => size),
        added: entries.map(({ added }) => added),
        removed: entries.map(({ removed }) => removed),
      };
    },
    history: async ({ cohort, page }) =>
      pageOf(await histories.of(cohort, await stateOf(cohort)).get(), page),
    async pins({ cohort, search, page }) {
      const [all, matches] = [await pins.of(cohort, await stateOf(cohort)).get(), containing(search)];
      return pageOf(search ? all.filter(({ id, note }) => matches(id) || matches(note)) : all, page);
    },
    async activity({ cohort, page }, holder) {
      const all = await activities.of(cohort).get();
      return pageOf(
        all.filter((entry) => (entry.cohort ? covers(holder, entry.cohort) : !holder.cohorts)),
        page,
      );
    },
    overlap: ({ cohorts }) => overlaps.of(...cohorts).get(),
    async person({ id, groupType }, holder) {
      return (await client.explain(id, { groupType })).filter(({ cohort }) => covers(holder, cohort));
    },
  };
  return {
    answers,
    prepare: () => fleet.get(),
    expire: () => {
      for (const readings of [fleet, statuses, activities, histories, pins]) readings.expire();
    },
  };
}

async function readFleet(client: CohortClient): Promise<{ statuses: CohortStatus[]; whole: Whole }> {
  const [statuses, vault, memory] = await Promise.all([
    client.statuses(),
    client.vault(),
    // Not every user of Redis may ask for this, and the list does not need it.
    client.memory().catch(() => undefined),
  ]);
  const configRejected = statuses.find((status) => status.configRejected)?.configRejected;
  const isAllPaused = statuses.some(({ paused }) => paused?.reason === WITH_ALL);
  return { statuses, whole: { vault, memory, configRejected, isAllPaused } };
}
