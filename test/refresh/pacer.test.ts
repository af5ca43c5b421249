import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WriteWindow } from '../../lib/engine/moving/write-window.js';
import { BackOff } from '../../lib/redis/back-off.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, Site, sorted } from '../support/site.js';

function restAfter(delays: readonly number[], load = 0.3) {
  const backOff = new BackOff(1);
  for (const delay of delays) backOff.observe({ elapsedMs: delay, idleMs: delay, load });
  return backOff.rest;
}

const times = (count: number, ...delays: number[]) => Array.from({ length: count }, () => delays).flat();

describe('backing off', () => {
  test('grows to a limit while the server is slow, and ends when it recovers', () => {
    expect(restAfter([0.2, ...times(5, 8)])).toBeGreaterThan(restAfter([0.2, ...times(2, 8)]));
    expect(restAfter([0.2, ...times(500, 8)])).toBe(9);
    expect(restAfter([0.2, ...times(500, 8), ...times(25, 0.3)])).toBe(0);
  });

  test('ignores distance, and an occasional slow answer', () => {
    expect(restAfter(times(50, 30, 30.5))).toBe(0);
    expect(restAfter(times(50, 0.2, 0.2, 0.2, 40))).toBeLessThan(0.2);
  });

  test('ignores jitter, and an answer that came while the process was at work', () => {
    expect(restAfter([2, ...times(50, 3.5, 4)])).toBe(0);
    const backOff = new BackOff(1);
    backOff.observe({ elapsedMs: 6, idleMs: 0, load: 0.3 });
    for (const delay of times(50, 2)) backOff.observe({ elapsedMs: delay, idleMs: delay, load: 0.3 });
    expect(backOff.rest).toBe(0);
  });

  test.each([0, 1, 2])('gives way to a server that was saturated from the start, %i ms away', (distance) => {
    expect(restAfter(times(50, distance + 3), 1)).toBe(9);
  });

  test('does so after one low reading, and in a process that is never idle', () => {
    const backOff = new BackOff(1);
    for (const load of [0.6, ...times(80, 1)]) backOff.observe({ elapsedMs: 4, idleMs: 0, load });
    expect(backOff.rest).toBe(9);
  });
});

test('a batch counts as acknowledged only with all before it', async () => {
  const window = new WriteWindow({ pace: async () => {}, slackMs: 2 }, 0);
  const answers: { resolve: () => void; reject: (error: Error) => void }[] = [];
  for (const end of [1, 2, 3]) {
    await window.send(1, end, () => new Promise((resolve, reject) => answers.push({ resolve, reject })));
  }
  answers[2]!.resolve();
  answers[1]!.reject(new Error('lost'));
  answers[0]!.resolve();
  await expect(window.drain()).rejects.toThrow('lost');
  expect(window.acknowledged).toBe(1);
});

test.each([
  [0.05, 1],
  [1, 3],
  [2, 5],
  [20, 8],
])(
  '%s ms from a server that takes half a millisecond a batch, %i are in flight',
  async (slackMs, expected) => {
    let [now, serverIsFreeAt] = [0, 0];
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
    onTestFinished(() => clock.mockRestore());
    const window = new WriteWindow({ pace: async () => {}, slackMs }, 0);
    const answers: { at: number; resolve: () => void }[] = [];
    const write = () => {
      serverIsFreeAt = Math.max(serverIsFreeAt, now + slackMs / 2) + 0.5;
      return new Promise<void>((resolve) => answers.push({ at: serverIsFreeAt + slackMs / 2, resolve }));
    };
    void (async () => {
      for (let end = 1; ; end++) await window.send(100, end, write);
    })();

    await nextTurn();
    for (let answered = 0; answered < 100; answered++) {
      now = answers[0].at;
      answers.shift().resolve();
      await nextTurn();
    }
    expect(answers).toHaveLength(expected);
  },
);

test('the cap on writes holds across all workers', async () => {
  await using server = await startServer();
  const site = new Site(server);
  const monitor = await server.client.monitor();
  const seconds: number[] = [];
  monitor.on('monitor', (time: string, [name, key]: string[]) => {
    if (name === 'sadd' && key!.includes(':m:')) seconds.push(Number(time));
  });

  const startedAt = Date.now() / 1000;
  await site.sync('a', ids(0, 3000), {
    settings: { maxWritesPerSecond: 1500, partitions: 8, concurrency: 4 },
  });
  await expect.poll(() => seconds.length, { timeout: 30_000 }).toBe(3000);
  monitor.disconnect();

  // A slow machine only delays writes, so it cannot make this fail.
  expect(seconds.filter((time, before) => before > (time - startedAt) * 1500)).toEqual([]);
  expect(await site.members('a')).toEqual(sorted(ids(0, 3000)));
});
