import { setTimeout as sleep } from 'node:timers/promises';

/** A sleep that a signal ends early, without an error. */
export function sleepUnlessAborted(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** Runs `pass` every `ms` until the signal, never two at once. It resolves when the last has ended. */
export async function every(ms: number, signal: AbortSignal, pass: () => unknown): Promise<void> {
  await sleepUnlessAborted(ms, signal);
  while (!signal.aborted) {
    const startedAt = performance.now();
    await pass();
    await sleepUnlessAborted(Math.max(0, startedAt + ms - performance.now()), signal);
  }
}

/** Waits for `work`, but no longer than `ms`. A caller's client may hold a command for ever. */
export async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  const ended = new AbortController();
  await Promise.race([work, sleepUnlessAborted(ms, ended.signal)]).finally(() => ended.abort());
}

/** The result of `work`, or undefined if the signal comes first. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => resolve(undefined);
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}
