import { setMaxListeners } from 'node:events';
import type { Readable } from 'node:stream';
import {
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  type ListObjectsV2Output,
  S3Client,
} from '@aws-sdk/client-s3';
import { awsFailure, statusOf, timeouts } from '../aws.js';
import { download } from '../chunks.js';
import type { Chunks } from '../part.js';
import type { PartName } from '../reading.js';
import { ExportChanged, type FolderEntry, MAX_FOLDER_ENTRIES, tooManyEntries } from './folder.js';

const PERMISSIONS = 's3:GetObject and s3:ListBucket';

export interface S3Path {
  readonly bucket: string;
  readonly key: string;
}

/** Not by `URL`: a key is plain text, in which `?`, `#` and `%` mean nothing. */
export function parseS3Url(url: string): S3Path {
  const [bucket = '', ...key] = url.slice('s3://'.length).split('/');
  return { bucket, key: key.join('/') };
}

export function s3Url({ bucket, key }: S3Path): string {
  return `s3://${bucket}/${key}`;
}

function readersOf(
  content: (entry: FolderEntry, range?: [number, number]) => Chunks,
): Pick<FolderEntry, 'read' | 'readRange'> {
  return {
    read(this: FolderEntry) {
      return content(this);
    },
    readRange(this: FolderEntry, start, end) {
      return content(this, [start, Math.min(end, this.size)]);
    },
  };
}

/** S3's objects as entries, whose every read is pinned to the ETag that was listed. */
export class S3Store implements Disposable {
  private readonly client: S3Client;
  /** Ends the requests that were made ahead. */
  private readonly closed = new AbortController();
  private readonly timeout: number;
  private readonly options: { abortSignal: AbortSignal };
  /** Shared by all entries, as a pair of closures for each would double the memory of a listing. */
  private readonly readers = readersOf((entry, range) => this.content(entry, range));

  constructor(timeout: number, signal: AbortSignal) {
    this.timeout = timeout;
    this.options = { abortSignal: AbortSignal.any([signal, this.closed.signal]) };
    setMaxListeners(0, this.options.abortSignal);
    this.client = newS3Client(timeout);
  }

  [Symbol.dispose](): void {
    this.closed.abort();
    this.client.destroy();
  }

  async find(object: S3Path): Promise<FolderEntry | undefined> {
    try {
      const command = new HeadObjectCommand({ Bucket: object.bucket, Key: object.key });
      const { ContentLength, LastModified, ETag } = await this.client.send(command, this.options);
      return this.entry(s3Url(object), object.key, ContentLength!, LastModified!, ETag!);
    } catch (error) {
      if (statusOf(error) === 404) return undefined;
      throw awsFailure(s3Url(object), error, PERMISSIONS);
    }
  }

  /** The objects whose keys start with the prefix, with paths from its last slash. */
  async list(prefix: S3Path, depth: 'deep' | 'shallow'): Promise<FolderEntry[]> {
    const root = s3Url(prefix).lastIndexOf('/') + 1;
    const entries: FolderEntry[] = [];
    for await (const { Contents = [] } of this.pages(prefix, depth)) {
      for (const { Key, Size, LastModified, ETag } of Contents.filter(({ Key }) => !Key!.endsWith('/'))) {
        // Cloned, as a slice of the answer would keep all of it in memory.
        const name = structuredClone(s3Url({ bucket: prefix.bucket, key: Key! }));
        entries.push(this.entry(name, name.slice(root), Size!, LastModified!, structuredClone(ETag!)));
      }
    }
    return entries;
  }

  reopen(part: PartName): FolderEntry {
    const { name, path, size, modified, version } = part;
    return { ...part, ...this.entry(name, path, size, new Date(modified), version) };
  }

  async subfolders(prefix: S3Path): Promise<string[]> {
    const names: string[] = [];
    for await (const { CommonPrefixes = [] } of this.pages(prefix, 'shallow')) {
      names.push(...CommonPrefixes.map(({ Prefix }) => Prefix!.slice(prefix.key.length, -1)));
    }
    return names;
  }

  private async *pages(prefix: S3Path, depth: 'deep' | 'shallow'): AsyncIterable<ListObjectsV2Output> {
    const input = {
      Bucket: prefix.bucket,
      Prefix: prefix.key,
      Delimiter: depth === 'shallow' ? '/' : undefined,
    };
    let token: string | undefined;
    let count = 0;
    do {
      const page = await this.client
        .send(new ListObjectsV2Command({ ...input, ContinuationToken: token }), this.options)
        .catch((error: unknown) => Promise.reject(awsFailure(s3Url(prefix), error, PERMISSIONS)));
      count += page.KeyCount ?? 0;
      if (count > MAX_FOLDER_ENTRIES) throw tooManyEntries(s3Url(prefix));
      yield page;
      token = page.NextContinuationToken;
    } while (token);
  }

  private entry(name: string, path: string, size: number, modified: Date, version: string): FolderEntry {
    return { name, path, size, modified: modified.getTime(), version, ...this.readers };
  }

  private async *content({ name, version: etag }: FolderEntry, range?: [number, number]): Chunks {
    if (range && range[0] >= range[1]) return;
    const object = parseS3Url(name);
    const Range = range && `bytes=${range[0]}-${range[1] - 1}`;
    const command = new GetObjectCommand({ Bucket: object.bucket, Key: object.key, IfMatch: etag, Range });
    const { Body } = await this.client.send(command, this.options).catch((error: unknown) => {
      const status = statusOf(error);
      throw status === 412 || status === 404 ? new ExportChanged(name) : awsFailure(name, error, PERMISSIONS);
    });
    yield* download(Body as Readable, name, this.timeout);
  }
}

export function newS3Client(timeoutSeconds: number): S3Client {
  return new S3Client({
    followRegionRedirects: true,
    // Other servers that speak S3 seldom have a host name for each bucket.
    forcePathStyle: Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL),
    requestHandler: timeouts(timeoutSeconds),
  });
}
