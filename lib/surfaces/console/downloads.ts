// A browser saves a file by following a link, which cannot carry a session. So each download gets a link of its own.

import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { LRUCache } from 'lru-cache';
import { hashedHeading } from '../../contract/id-scheme.js';
import { changesAsCsv, changesIn, exportForSpreadsheet, exportText } from '../../sources/export-text.js';
import type { CohortClient } from '../client/client.js';
import { newToken } from './logins.js';
import type { Action } from './protocol.js';

const LINK_MS = 30_000;
/** A browser that stops reading gives up its connection to Redis after this long. */
const STALL_MS = 120_000;

interface Download {
  readonly name: string;
  readonly first: Buffer | string;
  readonly rest: AsyncIterator<Buffer | string>;
}

export class Downloads {
  readonly #offered = new LRUCache<string, Download>({
    max: 20,
    ttl: LINK_MS,
    ttlAutopurge: true,
    dispose: ({ rest }, _token, reason) => reason === 'delete' || void rest.return?.().catch(() => {}),
  });

  /** Gives the link. It starts to read, so that most failures reach the page and not the browser's list of files. */
  async offer(
    client: CohortClient,
    { cohort, since, forSpreadsheet }: Extract<Action, { kind: 'download' }>,
    signal: AbortSignal,
  ): Promise<string> {
    const format = forSpreadsheet ? exportForSpreadsheet : exportText;
    const text =
      since === undefined
        ? format(client.export(cohort, { signal }), hashedHeading(await client.idScheme(cohort)))
        : changesAsCsv(changesIn(client.changes(cohort, { since, signal })), forSpreadsheet);
    const rest = text[Symbol.asyncIterator]();
    const [token, { value: first = '' }] = [newToken(), await rest.next()];
    const name = `${cohort.replace(/[^\w-]+/g, '_')}-${since === undefined ? 'members' : 'changes'}.csv`;
    this.#offered.set(token, { name, first, rest });
    return `/download/${token}`;
  }

  /** A failure on the way breaks the connection, so that a part cannot pass for the whole. */
  async send(token: string, response: ServerResponse): Promise<void> {
    const download = this.#offered.get(token);
    if (!download) return void response.writeHead(404).end('This download has been used, or has expired.');
    this.#offered.delete(token);
    response.setTimeout(STALL_MS).writeHead(200, {
      'Content-Type': 'text/csv; charset=utf-8',
      'Content-Disposition': `attachment; filename="${download.name}"`,
      'Cache-Control': 'no-store',
      'X-Content-Type-Options': 'nosniff',
    });
    response.write(download.first);
    await pipeline({ [Symbol.asyncIterator]: () => download.rest }, response);
  }
}
