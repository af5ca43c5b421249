import { type Argument, type Command, command, type WireCommand } from './commands.js';

/** Commands as Redis reads them. */
export interface Pipeline {
  /** Long arguments are among them as they were given, uncopied. */
  readonly parts: readonly (string | Buffer)[];
  /** How many commands there are. */
  readonly length: number;
}

/** `<name> <prefix><id> <argument>`, for any number of ids. */
export class IdCommand {
  readonly prefix: Buffer;
  /** All that comes after an id. */
  readonly tail: Buffer;
  readonly #name: string;
  readonly #argument: string;
  readonly #heads: Buffer[] = [];

  constructor(name: string, prefix: Buffer, argument: string) {
    this.prefix = prefix;
    this.tail = Buffer.from(`\r\n${bulk(argument)}`);
    this.#name = name;
    this.#argument = argument;
  }

  /** All that comes before an id. */
  head(idLength: number): Buffer {
    return (this.#heads[idLength] ??= Buffer.concat([
      Buffer.from(`*3\r\n${bulk(this.#name)}$${this.prefix.length + idLength}\r\n`),
      this.prefix,
    ]));
  }

  for(id: Buffer): Command {
    return command(this.#name, Buffer.concat([this.prefix, id]), this.#argument);
  }
}

export function bytesOf({ parts }: Pipeline): Buffer {
  return Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));
}

export function pipelineOf(commands: readonly WireCommand[]): Pipeline {
  const parts: (string | Buffer)[] = [];
  let text = '';
  for (const { name, args } of commands) {
    text += `*${args.length + 1}\r\n${bulk(name)}`;
    for (const argument of args) {
      if (typeof argument !== 'object') text += bulk(argument);
      else {
        parts.push(`${text}$${argument.length}\r\n`, argument);
        text = '\r\n';
      }
    }
  }
  return { parts: [...parts, text], length: commands.length };
}

/** Builds a pipeline of commands for many ids, with no object for any of them. */
export class IdPipeline implements Pipeline {
  length = 0;
  #out = Buffer.allocUnsafe(8 * 1024);
  #used = 0;

  #after: Pipeline['parts'] = [];

  get parts(): Pipeline['parts'] {
    return [this.#out.subarray(0, this.#used), ...this.#after];
  }

  add(idCommand: IdCommand, bytes: Uint8Array, start: number, end: number): void {
    const head = idCommand.head(end - start);
    const needed = this.#used + head.length + end - start + idCommand.tail.length;
    if (needed > this.#out.length) this.#out = Buffer.concat([this.#out], 2 * needed);

    const out = this.#out;
    out.set(head, this.#used);
    let at = this.#used + head.length;
    for (let from = start; from < end; from++) out[at++] = bytes[from]!;
    out.set(idCommand.tail, at);
    this.#used = needed;
    this.length += 1;
  }

  /** These commands come after those for the ids. */
  endWith({ parts, length }: Pipeline): void {
    this.#after = [...this.#after, ...parts];
    this.length += length;
  }
}

function bulk(argument: Exclude<Argument, Buffer>): string {
  const text = String(argument);
  return `$${Buffer.byteLength(text)}\r\n${text}\r\n`;
}
