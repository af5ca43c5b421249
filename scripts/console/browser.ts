import { type Browser, chromium } from 'playwright-core';
import { findChromium } from '../programs.js';

/** Playwright itself turns off Chromium's updates and its other calls to the network. */
export function launchBrowser(): Promise<Browser> {
  const executablePath = findChromium();
  if (!executablePath) throw new Error('Chromium is not on the PATH. Run npm run setup.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
