// A private server with a vault of its own or with none, and the built command pointed at both.
import { readdirSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../../scripts/servers/index.js';
import { runNode } from '../refresh/measure.js';
import { commandArgs } from '../refresh/methods.js';
import { Rig, type RigOptions } from '../refresh/rig.js';
import { Served } from '../refresh/served.js';
import type { Row } from './plan.js';

export type Spent = Readonly<Record<'seconds' | 'peakBytes' | 'commands', number>>;

export class Subject implements AsyncDisposable {
  readonly rig: Rig;
  readonly #folder = temporaryFolder();
  readonly #vaultOption: readonly string[];

  private constructor(rig: Rig, hasVault: boolean) {
    this.rig = rig;
    this.#vaultOption = hasVault ? ['--vault', this.#folder] : ['--no-vault'];
  }

  static async start(options: RigOptions, { hasVault = true } = {}): Promise<Subject> {
    return new Subject(await Rig.start(options), hasVault);
  }

  async command(...words: readonly string[]): Promise<Spent> {
    const before = await this.rig.total('total_commands_processed');
    const run = await runNode(commandArgs(this.rig.redis.url, ...words, ...this.#vaultOption), 'normal');
    await this.rig.finishFreeing();
    return { ...run, commands: (await this.rig.total('total_commands_processed')) - before };
  }

  startRun(config: string): Served {
    return new Served(this.rig, 'run', '--config', config, ...this.#vaultOption);
  }

  /** The vault's own folder and all that is in it, by path. */
  listVault(): Map<string, Stats> {
    const paths = ['.', ...readdirSync(this.#folder, { recursive: true, encoding: 'utf8' })];
    return new Map(paths.map((path) => [path, statSync(join(this.#folder, path))]));
  }

  /** Empties Redis, restores it, and compares that with a first load that had no vault to write. */
  async restoreRows(name: string, loads: Readonly<Record<'plain' | 'kept', Spent>>): Promise<Row[]> {
    for (const { client } of this.rig.servers) await client.flushall('SYNC');
    const { seconds, commands, peakBytes } = await this.command('restore');
    return [
      [`${name}: first load without a vault, s`, loads.plain.seconds],
      [`${name}: first load with a vault, s`, loads.kept.seconds],
      [`${name}: restore, s`, seconds],
      [`${name}: restore, times the Redis commands without a vault`, commands / loads.plain.commands],
      [`${name}: restore, times the time without a vault`, seconds / loads.plain.seconds, 'at most', 1],
      [`${name}: restore's peak memory, MB`, peakBytes / 1e6, 'at most', 256],
    ];
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.rig[Symbol.asyncDispose]();
  }
}
