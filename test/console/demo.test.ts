import { expect, onTestFinished, test } from 'vitest';
import { start } from '../support/process.js';
import { act, loggedIn } from './support.js';

test('npm start -- --console serves a fleet with something of everything, until it is stopped', async () => {
  const demo = start(process.execPath, ['--import', 'tsx', 'scripts/demo.ts', '--console']);
  onTestFinished(() => void demo.child.kill());
  const [, url, token] = await demo.printed(/is at (\S+)\/#token=(\S+)\n/);
  const call = await loggedIn(url, token);

  const { rows } = (await call('cohorts')).body.page;
  expect(rows.slice(0, 2).map(({ state }) => state)).toEqual(['failed', 'held']);
  expect(rows.filter(({ formula, pins }) => formula || pins?.count)).toHaveLength(2);
  expect((await act(call, { kind: 'preview', cohort: 'buyers' })).body.result.added).toBeGreaterThan(0);

  demo.child.kill('SIGTERM');
  expect((await demo.result).stdout).toContain('Stopped the server');
});
