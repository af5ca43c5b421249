import type { Schedule, Step } from './schedule.js';

/** Takes out one thing after another, for as long as the schedule still fails. */
export async function shrink(
  schedule: Schedule,
  fails: (candidate: Schedule) => Promise<boolean>,
): Promise<Schedule> {
  let smallest = schedule;
  // After a success it goes on from the same place, and stops once a whole round has had none.
  for (let at = 0, misses = 0; ; ) {
    const candidates = simplerThan(smallest);
    if (misses >= candidates.length) return smallest;
    const candidate = candidates[at % candidates.length]!;
    if (await fails(candidate)) [smallest, misses] = [candidate, 0];
    else [at, misses] = [at + 1, misses + 1];
  }
}

function simplerThan(schedule: Schedule): Schedule[] {
  const { steps, shards, groupType, keepsLong } = schedule;
  const changes: Partial<Schedule>[] = [
    ...steps.map((_, at) => ({ steps: steps.toSpliced(at, 1) })).reverse(),
    ...(shards > 1 ? [{ shards: 1 }] : []),
    ...(groupType === 'User' ? [] : [{ groupType: 'User' as const }]),
    ...(schedule.vault === 'default' ? [{ vault: 'named' as const }] : []),
    ...(keepsLong ? [{ keepsLong: false }] : []),
    ...steps.flatMap((step, at) => simplerSteps(step).map((simpler) => ({ steps: steps.with(at, simpler) }))),
  ];
  return changes.map((change) => ({ ...schedule, ...change }));
}

function simplerSteps(step: Step): Step[] {
  const { faults = [] } = step;
  const options = Object.keys(step).filter((name) => name !== 'do' && name !== 'people');
  return [
    ...options.map(
      (name) => Object.fromEntries(Object.entries(step).filter(([other]) => other !== name)) as Step,
    ),
    ...(faults.length > 1 ? faults.map((_, at) => ({ ...step, faults: faults.toSpliced(at, 1) })) : []),
  ];
}
