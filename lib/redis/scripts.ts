import { readFileSync } from 'node:fs';
import type { Argument, Command, Key } from './commands.js';

/** The Lua scripts in the folder `lua` beside a module. They are sent whole, so nothing depends on a server's cache. */
export class Scripts<Name extends string> {
  readonly #moduleUrl: string;
  readonly #sources = new Map<Name, string>();

  constructor(moduleUrl: string) {
    this.#moduleUrl = moduleUrl;
  }

  source(name: Name): string {
    const source =
      this.#sources.get(name) ?? readFileSync(new URL(`./lua/${name}.lua`, this.#moduleUrl), 'utf8');
    this.#sources.set(name, source);
    return source;
  }

  /** The command that runs a script on one key. */
  command(name: Name, key: Key, ...args: readonly Argument[]): Command {
    return this.commandOn(name, [key], ...args);
  }

  /** The same for keys that one command may name together. */
  commandOn(name: Name, keys: readonly [Key, ...Key[]], ...args: readonly Argument[]): Command {
    return { key: keys[0], name: 'eval', args: [this.source(name), keys.length, ...keys, ...args] };
  }
}
