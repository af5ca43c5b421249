// File names and servers' replies end up in messages, and an escape code in one could take over a terminal.

import { format } from 'node:util';
import { escapeCharacter } from '../../contract/errors.js';

/** Line breaks and tabs stay. JSON keeps its meaning, as the escapes are JSON's own. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, escapeCharacter);
}

/** From now on, nothing that this process prints through `console` has a control character. */
export function guardConsole(): void {
  for (const method of ['log', 'info', 'warn', 'error'] as const) {
    const print = console[method].bind(console);
    console[method] = (...values: unknown[]) => print(printable(format(...values)));
  }
}
