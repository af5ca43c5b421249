import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import type { ConfigurationOf } from '../../contract/configuration.js';
import { configurationIn } from '../../contract/configuration.js';
import { CohortSyncError, quoted } from '../../contract/errors.js';
import type { QuotedLine } from '../../contract/notes.js';
import { flagOf, type SettingOverrides, settingsFrom, variableOf } from '../../contract/settings.js';
import type { StoreLocation } from '../../store/store.js';
import { CohortClient } from '../client/client.js';
import type { LocalConfig } from '../client/local-config.js';
import type { ClientOptions, SharedOptions } from '../client/options.js';
import { storeLocationOf } from '../client/target.js';
import type { LogEntry } from '../local/host.js';
import { amplitudeLayoutFrom } from './amplitude-options.js';
import { warningsOf } from './describe-notes.js';
import { redisEnvironmentOf } from './endpoint-options.js';
import { type CommonOptions } from './options.js';
import { ProgressDisplay } from './progress.js';

/** Every part of an export brings its own. */
const MAX_QUOTES = 10_000;
const REPEAT_GAP_MS = 5000;

interface Opening {
  /** The command acts on Redis, and has a use of its own for `--stack`. */
  readonly needsBoth?: boolean;
  /** A mistake in the config that no refresh depends on is only reported. */
  readonly isLenient?: boolean;
  /** The command keeps in the vault what every process does. */
  readonly isKeeper?: boolean;
  /** The command takes its keys from a config, even when it acts on a deployment. */
  readonly needsKeys?: boolean;
}

/** One run of a command: its options, where it acts, and the person at the terminal. */
export class Session {
  readonly options: CommonOptions;
  readonly settings: SettingOverrides;
  /** The deployment that the command acts on, unless it acts on Redis. */
  readonly stack: string | undefined;
  readonly progress = new ProgressDisplay();
  /** The text of lines that the result may name. */
  readonly quotes: QuotedLine[] = [];
  /** The config that was named, or that is in the current folder. A deployment has its own. */
  config: LocalConfig | undefined;
  readonly #command: Command;
  readonly #isKeeper: boolean;
  readonly #quietUntil = new Map<string, number>();

  static async open(
    command: Command,
    { needsBoth = false, isLenient = false, isKeeper = false, needsKeys = false }: Opening = {},
  ): Promise<Session> {
    const session = new Session(command, needsBoth, isKeeper);
    const { config: path } = session.options;
    const givenBy = command.getOptionValueSourceWithGlobals('config');
    const usesNone = session.stack && !(needsKeys && givenBy !== 'default');
    if (usesNone && givenBy === 'cli')
      throw new CohortSyncError(
        'InvalidRequest',
        '--config does not go with --stack, as a deployment has its own. Leave it out.',
      );
    if (usesNone || (givenBy === 'default' && !existsSync(path))) return session;
    // Its schema and the cron library are loaded only when there is one.
    const { readLocalConfig } = await import('../client/local-config.js');
    session.config = readLocalConfig(path, isLenient ? (message) => session.warn(message) : undefined);
    return session;
  }

  private constructor(command: Command, needsBoth: boolean, isKeeper: boolean) {
    this.#isKeeper = isKeeper;
    this.#command = command;
    this.options = command.optsWithGlobals();
    this.stack = needsBoth ? undefined : stackOf(command);
    this.settings = settingsFrom(command.optsWithGlobals());
  }

  /** For a command that cannot do without one. */
  requireConfig(): LocalConfig {
    if (this.config) return this.config;
    throw new CohortSyncError(
      'InvalidRequest',
      `There is no ${this.options.config} in this folder. Name a config with --config.`,
    );
  }

  /** What the config says of a cohort. `run` puts its own in place of this, as its config changes. */
  configOf: ConfigurationOf = (cohort) => this.config && configurationIn(this.config, cohort);

  get location(): StoreLocation {
    if (this.stack) {
      throw new CohortSyncError(
        'InvalidRequest',
        'This command needs Redis itself. Use --redis, not --stack.',
      );
    }
    return storeLocationOf({ ...this.#onRedis(), hashKey: this.options.hashKey });
  }

  /** A client that acts where the command does, and reports to the terminal. */
  client(): CohortClient {
    return this.#clientWith({
      onLog: (entry) => this.#log(entry),
      onQuote: (quote) => this.quotes.length < MAX_QUOTES && this.quotes.push(quote),
      onNotes: (notes) => {
        if (notes.column?.name !== undefined)
          this.note(`The ids are from the column ${quoted(notes.column.name)}.`);
        for (const warning of warningsOf({ notes }, this.quotes)) this.note(`warning: ${warning}`);
      },
      onProgress: (progress) => this.progress.update(progress),
      onExecution: (link) => this.note(`Execution: ${link}`),
    });
  }

  /** For several cohorts at once: it shows no progress, and each warning names its cohort. */
  clientForMany(): CohortClient {
    const onLog = (entry: LogEntry): void =>
      this.#log(entry, entry.cohort ? `${entry.cohort as string}: ` : '');
    return this.#clientWith({ onLog });
  }

  /** The command's result, on stdout. */
  print(json: unknown, lines: readonly string[]): void {
    this.progress.stop();
    for (const line of this.options.json ? [JSON.stringify(json)] : lines) console.log(line);
  }

  /** Anything else, on stderr. */
  note(line: string): void {
    this.progress.stop();
    console.error(line);
  }

  warn(message: string): void {
    this.note(`warning: ${message}`);
  }

  /** Throws unless the person agrees, or has said --yes. */
  async confirm(question: string): Promise<void> {
    if (this.options.yes) return;
    if (!process.stdin.isTTY) {
      throw new CohortSyncError(
        'InvalidRequest',
        `${question} There is no terminal to ask on, so pass --yes.`,
      );
    }
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    const answer = await new Promise<string | undefined>((resolve) => {
      terminal.once('close', () => resolve(undefined));
      terminal.question(`${question} [y/N] `).then(resolve, () => resolve(undefined));
    });
    terminal.close();
    // Ctrl-C and Ctrl-D leave the cursor after the question.
    if (answer === undefined) console.error();
    if (!/^y(es)?$/i.test(answer?.trim() ?? ''))
      throw new CohortSyncError('Interrupted', 'Nothing was changed.');
  }

  #clientWith(reporting: SharedOptions): CohortClient {
    const target = this.stack ? { stack: this.stack } : this.#onRedis();
    return new CohortClient({
      ...target,
      ...reporting,
      settings: this.settings,
      reason: this.options.reason,
      hashKey: this.options.hashKey,
    });
  }

  /** The command's options win over the config. */
  #onRedis(): ClientOptions {
    const { redis, prefix = this.config?.prefix, vault = this.config?.vault } = this.options;
    if (!redis) {
      throw new CohortSyncError(
        'InvalidRequest',
        `Say where to act, with --redis <url> or ${variableOf('redis')}, or with --stack <name>.`,
      );
    }
    const amplitude = amplitudeLayoutFrom(this.options) ?? this.config?.amplitude;
    return {
      redis,
      prefix,
      amplitude,
      vault,
      isKeeper: this.#isKeeper,
      idSchemes: this.config?.idSchemes,
      configOf: (cohort) => this.configOf(cohort),
      environment: redisEnvironmentOf(this.#command),
    };
  }

  #log(entry: LogEntry, about = ''): void {
    if (this.options.verbose) this.note(JSON.stringify({ time: new Date(), ...entry }));
    else if (entry.level === 'warn')
      this.#noteSparingly(`${entry.retried ? 'retrying' : 'warning'}: ${about}${entry.message}`);
  }

  /** One fault fails every worker, and each would say so. */
  #noteSparingly(line: string): void {
    const now = performance.now();
    if (now < (this.#quietUntil.get(line) ?? 0)) return;
    for (const [said, until] of this.#quietUntil) if (until <= now) this.#quietUntil.delete(said);
    this.#quietUntil.set(line, now + REPEAT_GAP_MS);
    this.note(line);
  }
}

/** An option wins over a variable. Acting on the wrong place is worse than asking, so a tie is refused. */
function stackOf(command: Command): string | undefined {
  const { stack, redis } = command.optsWithGlobals<CommonOptions>();
  const typed = (name: string): boolean => command.getOptionValueSourceWithGlobals(name) === 'cli';
  if (stack === '' && typed('stack')) throw new CohortSyncError('InvalidRequest', '--stack is empty.');
  if (!stack || (typed('redis') && !typed('stack'))) return undefined;
  if (redis && typed('redis') === typed('stack')) {
    throw new CohortSyncError('InvalidRequest', 'Say where to act with --redis or with --stack, not both.');
  }
  const layout = ['prefix', 'vault', 'amplitudeProject', 'amplitudePrefix'].find(typed);
  if (layout) {
    throw new CohortSyncError(
      'InvalidRequest',
      `A deployment knows where its keys are. Leave out ${flagOf(layout)}.`,
    );
  }
  return stack;
}
