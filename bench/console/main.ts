// The console with a large fleet: how soon each page can be used, and what open pages cost Redis and its readers.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import type { Page } from 'playwright-core';
import { CohortClient } from '../../lib/surfaces/client/client.js';
import { launchBrowser } from '../../scripts/console/browser.js';
import { startConsole } from '../../scripts/console/started.js';
import { ENGINES, type Engine, until } from '../../scripts/servers/index.js';
import { Fleet } from '../cohorts/fleet.js';
import { latencyOf, Reader } from '../refresh/reader.js';
import { median } from '../refresh/report.js';
import { Rig } from '../refresh/rig.js';
import { checkTargets, type Finding, type Target } from '../refresh/targets.js';
import { loadLongHistory } from './long-history.js';

const WATCH_SECONDS = 20;
const POLL_MS = 1500;
const OPEN_PAGES = 20;

const { cohorts, pins, versions, engine } = new Command('npm run bench:console --')
  .description('Measures the console in Chromium, on a private server')
  .option('--cohorts <count>', 'cohorts in the list', Number, 2000)
  .option('--pins <count>', 'pins of one cohort', Number, 100_000)
  .option('--versions <count>', 'versions of one cohort', Number, 2500)
  .addOption(new Option('--engine <name>').choices(ENGINES).default('valkey'))
  .parse()
  .opts<{ cohorts: number; pins: number; versions: number; engine: Engine }>();

await using rig = await Rig.start({ engine, shards: 1 });
const { url } = rig.redis;
const fleet = new Fleet(url);
console.error('Loading the cohorts');
await fleet.fed(fleet.tinySyncs(cohorts));
console.error('Loading the versions and the pins');
await loadLongHistory(fleet, 'long', versions);
await new CohortClient({ redis: url }).add(
  'tiny-0',
  Array.from({ length: pins }, (_, at) => `pinned-${at}`),
);

await using started = await startConsole(['--redis', url]);
await using browser = await launchBrowser();
const page = await browser.newPage();
page.setDefaultTimeout(120_000);
await page.goto(started.link);
await page.locator('tbody tr').first().waitFor();

/** From asking for a URL until the selector matches. */
async function msUntil(on: Page, path: string, selector: string): Promise<number> {
  await on.goto('about:blank');
  const askedAt = performance.now();
  await on.goto(new URL(path, started.link).href, { waitUntil: 'commit' });
  // Playwright's own wait looks too seldom for a timing.
  await until(`${path} is shown`, async () => (await on.locator(selector).count()) > 0, 120_000);
  return performance.now() - askedAt;
}

const lists: number[] = [];
for (let round = 0; round < 5; round++) lists.push(await msUntil(page, '/', 'tbody tr'));
const results: (Target | Finding)[] = [
  ['The list of cohorts, ms', median(lists), 'at most', 1000],
  ['The first page of pins, ms', await msUntil(page, '/cohort?id=tiny-0&tab=pins', '.pager')],
  ['Another page of pins, ms', await msUntil(page, '/cohort?id=tiny-0&tab=pins&page=2', '.pager')],
  ['The plots of all versions, ms', await msUntil(page, '/cohort?id=long', 'canvas')],
  ['A page of versions, ms', await msUntil(page, '/cohort?id=long&tab=history&page=2', '.pager')],
  ['The activity of all cohorts, ms', await msUntil(page, '/activity', '.pager')],
];
const session = await page.evaluate<string>("localStorage.getItem('cohort-sync session')");
await browser.close();

/** Asks as open lists do. Real tabs would take the cores that the reader needs. */
async function watch(pages: number): Promise<void> {
  const headers = { 'Content-Type': 'application/json', Authorization: `Bearer ${session}` };
  const end = performance.now() + WATCH_SECONDS * 1000;
  const poll = async (_: unknown, at: number): Promise<void> => {
    await sleep((at * POLL_MS) / pages);
    while (performance.now() < end) {
      const response = await fetch(new URL('/api/cohorts', started.link), {
        method: 'POST',
        headers,
        body: '{}',
      });
      if (!response.ok) throw new Error(await response.text());
      await Promise.all([response.text(), sleep(POLL_MS)]);
    }
  };
  await Promise.all([sleep(WATCH_SECONDS * 1000), ...Array.from({ length: pages }, poll)]);
}

using reader = await Reader.start(url, 10_000);
for (const pages of [0, 1, OPEN_PAGES]) {
  const before = await rig.total('total_connections_received');
  const cpuBefore = await rig.cpuSeconds();
  const { reads } = await reader.during(() => watch(pages));
  results.push(
    [`${pages} open: connections to Redis`, (await rig.total('total_connections_received')) - before],
    [
      `${pages} open: Redis CPU, ms a second`,
      (((await rig.cpuSeconds()) - cpuBefore) * 1000) / WATCH_SECONDS,
    ],
    [`${pages} open: reader's p99, ms`, latencyOf(reads).p99],
  );
}
checkTargets(results);
