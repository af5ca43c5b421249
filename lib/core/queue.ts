// How a request waits for a place (rule 11). Each lane has places of its own, so a slow source holds up no work on
// Redis, and no refresh holds up an edit.
//
// Places go in order, so one stands empty while the request whose turn it is sleeps. Nothing can wake a Wait
// state. So a request sleeps only for as long as its turn cannot be expected, and near the front it stays in
// Plan and watches those ahead of it.
import { sum } from '../contract/figures.js';
import { maxSourcesOf } from '../contract/settings.js';
import { type Job, type Lane, sourceOf } from '../contract/steps.js';
import { LONGEST_WAIT_SECONDS, type Wait } from './waits.js';

/** A *turn* is the time in which `maxRefreshes` places change hands. This many hardly ever take under a second. */
const TURNS_A_SECOND = 8;
/** A shorter sleep costs more in state transitions than staying in Plan does. */
const SHORTEST_USEFUL_SLEEP_SECONDS = 4;
/**
 * How many extra looks at the queue a request may take, beyond one after each sleep of the longest length. The limit
 * on an execution's history events has room for this many.
 */
const SPARE_LOOKS = 75;
/** After this, an urgent request takes one place more than there are. */
const URGENT_PATIENCE_MS = 1000;

export interface PlaceClaim {
  readonly request: string;
  readonly lane: Lane;
  readonly places: number;
  /** It goes before all that wait: a person is waiting for a rollback, or for a small edit. */
  readonly urgent: boolean;
  /** With more than this ahead of it, the request sleeps, and need not know who they are. */
  readonly mostWatched: number;
}

/** What a request that has no place sees of the queue. */
export interface Line {
  /** Holders included. */
  readonly ahead: number;
  /** For how long each holder has had its place. */
  readonly heldMs: readonly number[];
  /** Those ahead. Empty if they are more than `mostWatched`. */
  readonly requests: readonly string[];
}

export function laneOf(job: Job): Lane {
  return job.lane ?? (sourceOf(job) ? 'source' : job.action === 'reconcile' ? 'edit' : 'refresh');
}

function placesFor(job: Job): number {
  return laneOf(job) === 'source' ? maxSourcesOf(job.settings) : job.settings.maxRefreshes;
}

/** Places for sources change hands no faster for being many, as most of their holders wait for a refresh's place. */
function placesATurn(job: Job): number {
  return Math.min(placesFor(job), job.settings.maxRefreshes);
}

export function waitForPlace(job: Job): Wait {
  const allowed = {
    source: 'that --max-sources allows',
    refresh: 'that --max-refreshes allows',
    edit: 'for edits that --max-refreshes allows',
  };
  return { what: `one of the ${placesFor(job)} places ${allowed[laneOf(job)]}` };
}

export function claimOf(job: Job, watchedMs = 0): PlaceClaim {
  const urgent = (job.action === 'rollback' || job.keepContent === true) && !job.automatic;
  return {
    request: job.id,
    lane: laneOf(job),
    places: placesFor(job) + (urgent && watchedMs >= URGENT_PATIENCE_MS ? 1 : 0),
    urgent,
    mostWatched: placesFor(job) + placesATurn(job) * TURNS_A_SECOND,
  };
}

/** Zero means that the request should stay in Plan and watch. */
export function secondsToSleep(job: Job, now: number, { ahead, heldMs }: Line): number {
  const places = placesFor(job);
  const handovers = ahead - places + 1;
  const turns = handovers / placesATurn(job);
  if (turns <= 1) return 0;

  // A holder takes at least as long as it has taken so far. Of a place that stands empty, nothing is known.
  const mostHandoversASecond = sum(heldMs.map((ms) => 1000 / ms));
  const expected = heldMs.length < places ? 0 : handovers / mostHandoversASecond;
  // Those that come next may be far quicker, so the time that a request can oversleep by is bounded.
  const likely = Math.min(expected, (now - job.startedAt) / 3000);
  if (turns < TURNS_A_SECOND && likely < SHORTEST_USEFUL_SLEEP_SECONDS) return 0;
  return Math.floor(Math.min(Math.max(likely, turns / TURNS_A_SECOND), LONGEST_WAIT_SECONDS));
}

/** The least sleep that keeps a request inside the limit on history events, however the queue moves. */
export function secondsOwed({ startedAt }: Job, now: number, looks: number): number {
  const owed = (looks - SPARE_LOOKS) * LONGEST_WAIT_SECONDS - Math.max(now - startedAt, 0) / 1000;
  return Math.ceil(Math.min(Math.max(owed, 0), LONGEST_WAIT_SECONDS));
}
