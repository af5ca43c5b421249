// Gives the product the loop's clocks, timers and random numbers in place of Node's.
import crypto from 'node:crypto';
import timers from 'node:timers/promises';
import type { Loop, LoopEvent } from './loop.js';

class Timer {
  readonly #loop: Loop;
  #event: LoopEvent;

  constructor(loop: Loop, ms: number, run: () => void, repeats = false) {
    const arm = (): LoopEvent =>
      loop.after(Math.max(ms, 1), loop.current, () => {
        if (repeats) this.#event = arm();
        run();
      });
    this.#loop = loop;
    this.#event = arm();
  }

  clear(): void {
    this.#loop.cancel(this.#event);
  }

  unref(): this {
    return this;
  }
}

/** There is no way back, so the simulator needs a process of its own. */
export function replaceGlobals(loop: Loop): void {
  const realClear = clearTimeout;
  const clear = (timer?: Timer | NodeJS.Timeout): void =>
    timer instanceof Timer ? timer.clear() : realClear(timer);

  const sleep = (ms = 0, value?: unknown, { signal }: { signal?: AbortSignal } = {}): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const abort = (): void => {
        timer.clear();
        reject(Object.assign(new Error('The operation was aborted'), { name: 'AbortError' }));
      };
      const timer = new Timer(loop, ms, () => {
        signal?.removeEventListener('abort', abort);
        resolve(value);
      });
      if (signal?.aborted) abort();
      else signal?.addEventListener('abort', abort);
    });

  Object.assign(globalThis, {
    setTimeout: (run: () => void, ms = 0) => new Timer(loop, ms, run),
    setInterval: (run: () => void, ms = 0) => new Timer(loop, ms, run, true),
    clearTimeout: clear,
    clearInterval: clear,
  });
  Object.assign(timers, { setTimeout: sleep, setImmediate: async () => {} });
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    setTimeout(() => controller.abort(new DOMException('The operation timed out', 'TimeoutError')), ms);
    return controller.signal;
  };

  Date.now = () => loop.wallClock;
  globalThis.Date = new Proxy(Date, {
    construct: (real, args) => Reflect.construct(real, args.length > 0 ? args : [loop.wallClock]),
  });
  Object.assign(performance, { now: () => loop.now, eventLoopUtilization: () => ({ idle: 0, active: 0 }) });

  Math.random = () => loop.random.next();
  Object.assign(crypto, {
    randomBytes: (length: number) => loop.random.bytes(length),
    randomUUID: () =>
      loop.random
        .bytes(16)
        .toString('hex')
        .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
  });
}
