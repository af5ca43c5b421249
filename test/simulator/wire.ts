// Reads back the commands that the product sends.
import { bytesOf, type Pipeline, pipelineOf } from './product.js';

/** A command's name in lower case, and its arguments. Each character stands for one byte. */
export type Words = readonly string[];

export const PREFIX = 'cs';
export const INDEX = `${PREFIX}:m:`;

const READS =
  /^(time|m?get|h(m?get|getall|len)|[hs]?scan|s(card|members|m?ismember)|exists|info|ping|memory)$/;

export function wordsOf(pipeline: Pipeline): Words[] {
  const text = bytesOf(pipeline).toString('latin1');
  let at = 0;
  const readLength = (): number => {
    const start = at + 1;
    at = text.indexOf('\r', start) + 2;
    return Number(text.slice(start, at - 2));
  };
  const commands: Words[] = [];
  while (at < text.length) {
    const words: string[] = [];
    for (let left = readLength(); left > 0; left--) {
      const length = readLength();
      words.push(text.slice(at, at + length));
      at += length + 2;
    }
    commands.push(words);
  }
  return commands;
}

export function pipelineFrom(commands: readonly Words[]): Pipeline {
  return pipelineOf(
    commands.map(([name = '', ...args]) => ({ name, args: args.map((arg) => Buffer.from(arg, 'latin1')) })),
  );
}

export function isWrite([name = '', script = '']: Words): boolean {
  return name === 'eval' ? !script.startsWith('#!lua flags=no-writes') : !READS.test(name);
}

export function keysOf(words: Words): Words {
  if (words[0] === 'eval') return words.slice(3, 3 + Number(words[2]));
  return words[0] === 'unlink' ? words.slice(1) : words.slice(1, 2);
}

export function writesIndex(words: Words): boolean {
  return isWrite(words) && keysOf(words).some((key) => key.startsWith(INDEX));
}
