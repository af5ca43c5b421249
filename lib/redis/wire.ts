import { once } from 'node:events';
import { createConnection, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { toError } from '../contract/errors.js';
import { type Address, tlsOptionsFor } from './endpoint.js';
import type { Pipeline } from './pipeline.js';
import { ReplyParser } from './replies.js';

/** All sockets read into it, as what has arrived is parsed before the next read. */
const ARRIVED = Buffer.allocUnsafeSlow(256 * 1024);
const KEEP_ALIVE_MS = 30_000;

interface Request {
  readonly length: number;
  readonly replies: unknown[];
  readonly resolve: (replies: unknown[]) => void;
  readonly reject: (error: Error) => void;
}

export interface Patience {
  readonly connectMs: number;
  /** For a server that owes a reply. */
  readonly silenceMs: number;
}

/**
 * Pipelines and their replies on one socket. The first fault ends it.
 *
 * ioredis makes a new buffer for each read, and several objects for each command. For a refresh, that
 * cost more than all that Redis did.
 */
export class Wire {
  readonly #requests: Request[] = [];
  #socket: Socket | undefined;
  #silence: NodeJS.Timeout | undefined;
  #fault: Error | undefined;

  async open({ host, port }: Address, isTls: boolean, patience?: Patience): Promise<void> {
    if (this.#fault) throw this.#fault;
    const parser = new ReplyParser((reply) => this.#take(reply));
    const callback = (length: number): boolean => {
      this.#silence?.refresh();
      try {
        parser.feed(ARRIVED, length);
      } catch (error) {
        this.close(toError(error));
      }
      return true;
    };
    const options = { host, port, onread: { buffer: ARRIVED, callback } };
    const socket = isTls ? connectTls({ ...options, ...tlsOptionsFor(host) }) : createConnection(options);
    this.#socket = socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
    socket.on('error', (error) => this.close(error)).on('close', () => this.close());

    const timeout =
      patience && setTimeout(() => this.close(new Error('connect ETIMEDOUT')), patience.connectMs);
    await once(socket, isTls ? 'secureConnect' : 'connect').finally(() => clearTimeout(timeout));
    if (!patience) return;
    this.#silence = setTimeout(() => {
      if (this.#requests.length > 0) this.close(new Error(`no answer for ${patience.silenceMs / 1000} s`));
    }, patience.silenceMs).unref();
  }

  /** Gives a reply or an Error for each command. Once it resolves, the pipeline's buffers are no longer in use. */
  async send({ parts, length }: Pipeline): Promise<unknown[]> {
    if (this.#fault) throw this.#fault;
    if (length === 0) return [];
    const socket = this.#socket!;
    // Pipelines that are sent together share a system call.
    if (!socket.writableCorked) {
      socket.cork();
      queueMicrotask(() => socket.uncork());
    }
    for (const part of parts) socket.write(part);
    if (this.#requests.length === 0) this.#silence?.refresh();
    return new Promise((resolve, reject) => this.#requests.push({ length, replies: [], resolve, reject }));
  }

  /** Drops whatever has not been sent. */
  close(fault: Error = new Error('Connection is closed.')): void {
    if (this.#fault) return;
    this.#fault = fault;
    clearTimeout(this.#silence);
    this.#socket?.destroy(fault);
    for (const { reject } of this.#requests.splice(0)) reject(fault);
  }

  #take(reply: unknown): void {
    const request = this.#requests[0];
    // A server that turns a client away says why without being asked.
    if (!request) throw reply instanceof Error ? reply : new Error('it answers what nobody asked');
    if (request.replies.push(reply) === request.length) this.#requests.shift()!.resolve(request.replies);
  }
}
