import { KERNEL_CODE } from './kernel-code.js';

/** The kernel loads and stores whole vectors, so it reaches up to this far past the end of an id or a text. */
export const SLACK_BYTES = 16;
const PAGE_BYTES = 65_536;

/** Each is described at its source, in kernel/. */
interface Functions {
  readonly takeRows: (start: number, end: number, packed: number, scan: number) => number;
  readonly decodeAll: (start: number, end: number, prefix: number, to: number) => number;
  readonly pack: (
    start: number,
    end: number,
    tallies: number,
    blocks: number,
    stride: number,
    room: number,
    prefix: number,
  ) => number;
  readonly labelIds: (end: number, labels: number, filter: number, mask: number) => number;
  readonly suspectInLowerCase: (
    end: number,
    labels: number,
    filter: number,
    mask: number,
    room: number,
  ) => void;
  readonly skip: () => void;
  readonly fullBucket: () => number;
  readonly enter: (
    start: number,
    end: number,
    cells: number,
    cellCount: number,
    marks: number,
    addressBits: number,
  ) => number;
  readonly enlist: (start: number, end: number, cellCount: number) => number;
  readonly advance: (start: number, end: number, cellCount: number, from: number, to: number) => number;
  readonly sample: (cellCount: number, round: number, key: number, lots: number, kept: number) => void;
  readonly collect: (cellCount: number, round: number, list: number) => void;
  readonly gather: (end: number, marks: number, prefix: number, out: number, list: number) => number;
}

interface Memory {
  readonly buffer: ArrayBuffer;
  grow(pages: number): void;
}

/** TypeScript declares it only along with the DOM. */
declare const WebAssembly: {
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object) => { exports: Functions & { memory: Memory } };
};

let compiled: object | undefined;

/** The loops that visit every id, in WebAssembly, with a memory of their own. */
export class Kernel {
  readonly functions: Functions;
  readonly #memory: Memory;

  constructor() {
    compiled ??= new WebAssembly.Module(Buffer.from(KERNEL_CODE, 'base64'));
    const { exports } = new WebAssembly.Instance(compiled);
    this.functions = exports;
    this.#memory = exports.memory;
  }

  /** The whole memory, grown to at least this size. Growing empties every earlier view of it. */
  reserve(bytes: number): Buffer {
    const lacking = bytes - this.#memory.buffer.byteLength;
    if (lacking > 0) this.#memory.grow(Math.ceil(lacking / PAGE_BYTES));
    return Buffer.from(this.#memory.buffer);
  }
}
