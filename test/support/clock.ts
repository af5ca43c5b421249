import { onTestFinished, vi } from 'vitest';

/** Until the test ends, this process measures so much more time as having passed. Timers are left alone. */
export function skipAhead(ms: number): void {
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + ms);
  onTestFinished(() => clock.mockRestore());
}
