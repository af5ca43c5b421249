// npm run screenshot
// Makes the README's picture of the console, from the demo's fleet.
import { join } from 'node:path';
import { checkout } from '../programs.js';
import { startServer } from '../servers/index.js';
import { launchBrowser } from './browser.js';
import { loadFleet } from './fleet.js';
import { startConsole } from './started.js';

await using server = await startServer();
await using started = await startConsole(['--redis', server.url, ...(await loadFleet(server.url))]);
await using browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1200, height: 790 }, deviceScaleFactor: 1.5 });
await page.goto(started.link);
await page.locator('.trend').first().waitFor();
// An error names the fleet's temporary folder, which would mean nothing in the picture.
await page.getByText('enterprise.csv').evaluate((error) => {
  error.textContent = error.textContent.replace(/^\S*\//, '');
});
await page.screenshot({ path: join(checkout, 'docs/console.png'), fullPage: true });
