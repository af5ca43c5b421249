// Each page and action, in Chromium.
import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { launchBrowser } from '../../scripts/console/browser.js';
import { findChromium } from '../../scripts/programs.js';
import { startServer } from '../../scripts/servers/index.js';
import { ids, sorted } from '../support/site.js';
import { openConsole } from './support.js';

describe.skipIf(!findChromium() && !process.env.CI)('the console in a browser', () => {
  let server;
  let browser;
  let page;
  /** Every URL that was asked for, and whatever broke a script or the content security policy. */
  const seen = { urls: [], errors: [] };

  beforeAll(async () => {
    [server, browser] = await Promise.all([startServer(), launchBrowser()]);
    page = await browser.newPage();
    page.on('request', (request) => seen.urls.push(request.url()));
    page.on('framenavigated', (frame) => seen.urls.push(frame.url()));
    page.on('pageerror', ({ message }) => seen.errors.push(message));
    page.on('console', (line) => /Policy|Trusted/.test(line.text()) && seen.errors.push(line.text()));
  });
  afterAll(() => Promise.all([server.stop(), browser.close()]));

  const button = (name, within = page) => within.getByRole('button', { name, exact: true });
  const link = (name) => page.getByRole('link', { name });
  const row = (text) => page.locator('tbody tr', { hasText: text });
  const shown = (text, within = page) => within.getByText(text).first().waitFor();
  const dialog = () => page.getByRole('dialog');
  const expectTexts = (selector, texts) =>
    expect.poll(() => page.locator(selector).allTextContents(), { timeout: 30_000 }).toEqual(texts);

  async function visit({ url }, path, key = 'olga') {
    await page.goto('about:blank');
    seen.urls.length = seen.errors.length = 0;
    onTestFinished(() => {
      expect(seen.errors).toEqual([]);
      expect(seen.urls.filter((asked) => !asked.startsWith(url) || asked.includes('user-'))).toEqual([]);
    });
    await page.goto(url + path);
    if (!key) return;
    await page.getByLabel('Key').fill(key);
    await page.keyboard.press('Enter');
    await button('Log out').waitFor();
  }

  async function confirm(reason = 'a test') {
    await dialog().getByLabel('Reason').fill(reason);
    await page.keyboard.press('Enter');
  }

  async function finish(toast, reason?) {
    await confirm(reason);
    const own = page.locator('.toast', { hasText: toast });
    await button('Dismiss', own).click();
  }

  test('the link logs in, the list has problems first, and all cohorts pause and resume', async () => {
    const opened = await openConsole(server, { keys: undefined });
    const { client, site } = opened;
    await visit(opened, opened.link.slice(opened.url.length), null);
    await shown('No cohorts yet');
    await shown(/^[\d.]+ [kM]B$/);
    expect(page.url()).toBe(`${opened.url}/`);

    await client.sync('calm', ids(0, 5), { owner: 'growth' });
    await client.sync('calm', ids(0, 6));
    await client.sync('held', ids(0, 50), { owner: 'sales' });
    await client.sync('held', ids(0, 2));
    await client.sync('wrong', `${site.file([])}.missing`, { automatic: true }).catch(() => {});
    await expectTexts('tbody .name', ['wrong', 'held', 'calm']);
    await expectTexts('tbody .badge', ['failed', 'held', 'live']);
    await row('calm').getByRole('img', { name: 'From 5 to 6 members' }).waitFor();

    await link('Problems').click();
    await page.getByLabel('Search cohorts').fill('SALES');
    await expectTexts('tbody .name', ['held']);
    await page.reload();
    await expectTexts('tbody .name', ['held']);
    await page.getByLabel('Owner').selectOption('growth');
    await shown('No cohort matches');

    await button('Pause all').click();
    await finish('Paused all', 'an incident');
    expect((await client.statuses()).filter(({ paused }) => !paused)).toEqual([]);
    await button('Resume all').click();
    await finish('Lifted');
    expect((await client.statuses()).filter(({ paused }) => paused)).toEqual([]);
    await link('Activity').click();
    await shown('an incident', row('calm'));
  });

  test('a refresh is previewed and shows its progress, and a cohort pauses by keyboard', async () => {
    const opened = await openConsole(server, { clientOptions: { settings: { maxWritesPerSecond: 100 } } });
    const { client, site } = opened;
    const file = site.file(ids(0, 10));
    await client.sync('a', file);
    writeFileSync(file, ids(0, 410).join('\n'));
    await visit(opened, '/cohort?id=a');

    await button('Refresh').click();
    await button('Count the changes first').click();
    await shown('400 would join and 0 would leave');
    await confirm();
    await shown(/Applying \d+%/);
    await shown('400 joined and 0 left');
    await expectTexts('.u-legend .u-series:not(:first-child) .u-value', ['410', '400', '0']);

    await button('Pause').focus();
    await page.keyboard.press('Enter');
    await dialog().waitFor();
    await page.keyboard.type('looks odd\n');
    await shown('Automatic refreshes are paused');
    await expectTexts('button:focus', ['Resume']);
    expect((await client.activity('a'))[0]).toMatchObject({
      action: 'pause',
      by: 'olga',
      reason: 'looks odd',
    });
    await page.keyboard.press('Enter');
    await finish('Resumed');
    expect((await client.status('a')).state).toBe('live');
  });

  test('approving and rolling back act on what was shown, or not at all', async () => {
    const opened = await openConsole(server);
    const { client, site } = opened;
    await client.sync('a', ids(0, 50));
    await client.sync('a', ids(0, 5));
    await visit(opened, '/cohort?id=a&tab=history');
    await shown(/45, such as user-/);

    // On a slow machine, the dialog has closed by then, and a toast says it.
    const refused = async () => {
      await shown('has changed since it was shown');
      await button(/^(Cancel|Dismiss)$/).click();
    };

    await button('Approve').click();
    await client.sync('a', ids(0, 7));
    await shown('50 → 7');
    await shown('50 → 5', dialog());
    await confirm();
    await refused();
    await button('Approve').click();
    await finish('Approved');
    expect(await site.members('a')).toEqual(sorted(ids(0, 7)));

    await button('Roll back to this').click();
    await client.sync('a', ids(0, 8));
    await confirm();
    await refused();
    await expectTexts('td[data-heading=Members]', ['8', '7', '50']);
    await button('Roll back to this').last().click();
    await finish('Rolled back');
    expect(await site.members('a')).toEqual(sorted(ids(0, 50)));
  });

  test('a refresh is undone when its changes are not kept', async () => {
    const opened = await openConsole(server, { clientOptions: { settings: { keepChanges: 0 } } });
    for (const size of [3, 4]) await opened.client.sync('a', ids(0, size));
    await visit(opened, '/cohort?id=a&tab=history');
    await button('Undo the last refresh').click();
    await finish('Rolled back');
    expect(await opened.site.members('a')).toEqual(ids(0, 3));
  });

  test('pins are made, paged, found and taken away, and members and changes download', async () => {
    const opened = await openConsole(server);
    const { client } = opened;
    await client.sync('a', ['=1+1']);
    await client.remove('a', ids(100, 60));
    await visit(opened, '/cohort?id=a&tab=pins');
    await link('Next').click();
    await expectTexts('tbody code', ids(150, 10));

    await button('Pin').click();
    await dialog().getByLabel('Ids').fill('user-1\nuser-2\n');
    await dialog().getByLabel('For how long').selectOption('14 days');
    await finish('Pinned', 'a trial');
    await page.getByLabel('Search ids').fill('trial');
    await expectTexts('td[data-heading=Ends]', ['in 14 days', 'in 14 days']);
    await button('Unpin', row('user-2')).click();
    await finish('Unpinned');
    await expectTexts('tbody code', ['user-1']);

    const downloaded = async () => {
      const [file] = await Promise.all([page.waitForEvent('download'), finish('download')]);
      return [
        file.suggestedFilename(),
        ...readFileSync(await file.path(), 'utf8')
          .trim()
          .split('\n')
          .sort(),
      ];
    };
    await button('Download').click();
    expect(await downloaded()).toEqual(['a-members.csv', '="=1+1"', '="user-1"', 'user_id']);
    await link('History').click();
    await button('Changes since').last().click();
    await dialog().getByLabel('Format').selectOption('plain');
    expect(await downloaded()).toEqual(['a-changes.csv', 'change,id', 'joined,user-1']);
  });

  test('a person is explained and pinned, and a computed cohort shows its inputs and its overlap', async () => {
    const opened = await openConsole(server);
    const { client } = opened;
    await client.sync('buyers', ids(0, 10));
    await client.sync('staff', ids(7, 5));
    await client.sync('promo', { allOf: ['buyers'], noneOf: ['staff'] });
    await visit(opened, '/person');
    await page.getByLabel('Their id').fill('user-3');
    await page.keyboard.press('Enter');
    await expectTexts('tbody .name', ['buyers', 'promo']);
    await shown(/^It came with the first load.$/);

    await button('Pin in another cohort').click();
    await dialog().getByRole('combobox', { name: 'Cohort' }).fill('staff');
    await finish('Pinned');
    expect(await client.memberships('user-3')).toEqual(['buyers', 'staff']);
    await shown('not a member', row('promo'));
    await button('Unpin').click();
    await finish('Unpinned');
    await button('Pin out', row('takes it in')).click();
    await finish('Pinned');
    expect(await client.memberships('user-3')).toEqual(['buyers']);

    await link('promo').click();
    await expectTexts('.facts .name', ['buyers', 'staff']);
    await link('buyers').click();
    await expectTexts('.facts .name', ['promo']);
    await page.getByLabel('Compare').fill('staff');
    await button('Compare').click();
    await expectTexts('.legend strong', ['7', '3', '2']);
  });

  test('a view key has no buttons, any name stays text, and nothing is wider than a phone', async () => {
    const opened = await openConsole(server);
    const markup = `<img src=x onerror=alert(1)>&id=#/${'w'.repeat(60)}`;
    const labels = { owner: markup, description: markup, reason: markup, note: markup };
    for (const cohort of ['..', markup]) await opened.client.sync(cohort, ['ann'], labels);
    await opened.client.add(markup, [markup], labels);
    await page.setViewportSize({ width: 360, height: 740 });
    await visit(opened, '/', 'vic');
    const expectTame = async (text) => {
      await shown(text, page.locator('main'));
      expect(await page.locator('main img').count()).toBe(0);
      expect(await page.locator('main button:not([type=submit])').count()).toBe(0);
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(360);
    };

    await expectTame(markup);
    await link('..').click();
    await expectTexts('h1', ['..']);
    await page.goBack();
    await link(markup).click();
    await expectTame('Joined and left');
    for (const [tab, text] of [
      ['History', 'refresh'],
      ['Pins', 'never'],
      ['Activity', 'refresh'],
    ]) {
      await link(tab).last().click();
      await row(text).first().waitFor();
      await expectTame(markup);
    }
    await button('Log out').click();
    await page.getByLabel('Key').fill('wrong');
    await page.keyboard.press('Enter');
    await shown('Invalid key');
  });

  test('Redis being away is said, and is not taken for an empty list', async () => {
    const opened = await openConsole(server);
    await opened.client.sync('a', ['ann']);
    await visit(opened, '/');
    await expectTexts('tbody .name', ['a']);
    const snapshot = await server.snapshot();
    await server.kill();
    await shown('may be out of date');
    await page.reload();
    await shown('Redis does not answer');
    expect(await page.getByText('No cohorts').count()).toBe(0);
    await server.restart(snapshot);
    await expectTexts('tbody .name', ['a']);
  });
});
