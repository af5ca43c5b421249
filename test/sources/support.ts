import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { forEachId } from '../../lib/blocks/diff.js';
import { type Origin, sourceSchema } from '../../lib/contract/source.js';
import { readSource } from '../../lib/sources/index.js';
import { temporaryFolder } from '../../scripts/servers/leftovers.js';

/** Reads a source, and checks that every row is accounted for. */
export async function read(location: string, options = {}, context = {}) {
  const ids: string[] = [];
  const reading = await readSource(sourceSchema.parse({ location, ...options }), {
    sink: {
      add: (bytes, start, end) => ids.push(Buffer.from(bytes.subarray(start, end)).toString()),
      addPacked: (packed) =>
        forEachId({ parts: [packed] }, (bytes, start, end) => ids.push(bytes.toString('utf8', start, end))),
      drain: async () => {},
      ...(context as { sink?: object }).sink,
    },
    signal: new AbortController().signal,
    onProgress: () => {},
    ...Object.fromEntries(Object.entries(context).filter(([key]) => key !== 'sink')),
  });
  if (reading.kind === 'read') expect(reading.rows - reading.emptyRows).toBe(ids.length);
  return { ...reading, ids } as typeof reading & { ids: string[]; origin?: Origin };
}

export function folderOf(files: Record<string, string | Uint8Array>) {
  const folder = temporaryFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export function readContent(content: string | Uint8Array, options = {}, name = 'export') {
  return read(join(folderOf({ [name]: content }), name), options);
}

export function fixture(name: string) {
  return readFileSync(new URL(`fixtures/${name}`, import.meta.url));
}

export function numbered(count: number) {
  return Array.from({ length: count }, (_, n) => `u${n}`);
}

/** `message` is matched against what the terminal shows. */
export async function expectFailure(reading: Promise<unknown>, name: string, message: RegExp) {
  await expect(reading).rejects.toMatchObject({ name });
  expect(await reading.catch((error) => error.messageForTerminal())).toMatch(message);
}

type Handler = (response: ServerResponse, request: IncomingMessage) => void;

/** A server that gives each request to the next handler, and stays with the last. */
export async function serve(...handlers: Handler[]) {
  const requests: { url: string; headers: IncomingMessage['headers']; at: number }[] = [];
  const server = createServer((request, response) => {
    requests.push({ url: request.url!, headers: request.headers, at: performance.now() });
    handlers[Math.min(requests.length, handlers.length) - 1]!(response, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

export function answer(status: number, body: string | Uint8Array = '', headers = {}): Handler {
  return (response) => response.writeHead(status, headers).end(body);
}

/** Sends half of what it announces, then hangs up or falls silent. */
export function halfOf(body: string, then: 'cut' | 'stall'): Handler {
  return (response) => {
    response.writeHead(200, { 'content-length': body.length });
    response.write(body.slice(0, body.length / 2), () => then === 'cut' && response.destroy());
  };
}
