// As much of S3 as sources and the vault use, in memory.
import { createHash } from 'node:crypto';

const KEYS_A_PAGE = 1000;
const WRITTEN = new Date('2020-01-01T00:00:00Z');

const tag = (name, content) => `<${name}>${content}</${name}>`;
const refusal = (status, code) => ({ status, body: tag('Error', tag('Code', code) + tag('Message', code)) });
const escaped = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');

export class S3 {
  /** By `<bucket>/<key>`. */
  objects = new Map();
  /** The action of each request that was allowed, with its bucket. */
  requests = [];

  put(path, content, modified = WRITTEN) {
    const body = Buffer.from(content);
    const etag = `"${createHash('md5').update(body).digest('hex')}"`;
    this.objects.set(path, { body, etag, modified });
    return etag;
  }

  /** `allows` gets an IAM action and an ARN. */
  answer({ method, url, headers }, body, allows) {
    const { pathname, searchParams: query } = new URL(url, 'http://localhost');
    const path = decodeURIComponent(pathname.slice(1)).replace(/^([^/]+)\/$/, '$1');
    const [bucket] = path.split('/');
    const may = (action, resource) => allows(action, `arn:aws:s3:::${resource}`);
    const needing = (action, work, resources = [path]) => {
      if (!resources.every((resource) => may(action, resource))) return refusal(403, 'AccessDenied');
      this.requests.push(`${action} ${bucket}`);
      return work();
    };

    if (query.has('list-type')) return needing('ListBucket', () => this.#list(bucket, query));
    if (query.has('versioning'))
      return needing('GetBucketVersioning', () => ({ body: '<VersioningConfiguration/>' }));
    if (query.has('delete')) {
      const paths = Array.from(String(body).matchAll(/<Key>(.*?)<\/Key>/g), ([, key]) => `${bucket}/${key}`);
      return needing('DeleteObject', () => this.#delete(paths, { body: '<DeleteResult/>' }), paths);
    }
    if (method === 'DELETE')
      return needing('DeleteObject', () => this.#delete([path], { status: 204, body: '' }));
    if (method === 'PUT') return needing('PutObject', () => this.#write(path, headers, body));
    if (method === 'POST') return refusal(501, 'NotImplemented');
    return needing('GetObject', () => {
      // Only whoever may list a bucket is told that an object is missing.
      if (this.objects.has(path)) return this.#read(path, headers);
      return may('ListBucket', bucket) ? refusal(404, 'NoSuchKey') : refusal(403, 'AccessDenied');
    });
  }

  #read(path, headers) {
    const { body, etag, modified } = this.objects.get(path);
    if ((headers['if-match'] ?? etag) !== etag) return refusal(412, 'PreconditionFailed');
    const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? '') ?? [];
    const part = first ? body.subarray(Number(first), Number(last) + 1) : body;
    const described = { etag, 'last-modified': modified.toUTCString(), 'content-length': part.length };
    return { status: first ? 206 : 200, headers: described, body: part };
  }

  #write(path, headers, body) {
    const before = this.objects.get(path)?.etag;
    if ((headers['if-none-match'] && before) || (headers['if-match'] ?? before) !== before)
      return refusal(412, 'PreconditionFailed');
    return { headers: { etag: this.put(path, body, new Date()) }, body: '' };
  }

  #delete(paths, reply) {
    for (const path of paths) this.objects.delete(path);
    return reply;
  }

  #list(bucket, query) {
    const prefix = query.get('prefix') ?? '';
    const after = query.get('continuation-token') ?? query.get('start-after') ?? '';
    const endOfFolder = (key) => (query.has('delimiter') ? key.indexOf('/', prefix.length) + 1 : 0);
    const keys = [...this.objects.keys()]
      .filter((path) => path.startsWith(`${bucket}/${prefix}`))
      .map((path) => path.slice(bucket.length + 1))
      .map((key) => key.slice(0, endOfFolder(key) || undefined));
    const names = [...new Set<string>(keys)].sort().filter((name) => name > after);
    const page = names.slice(0, Number(query.get('max-keys') ?? KEYS_A_PAGE));
    const entries = page.map((name) => {
      if (endOfFolder(name)) return tag('CommonPrefixes', tag('Prefix', escaped(name)));
      const { body, etag, modified } = this.objects.get(`${bucket}/${name}`);
      const fields = {
        Key: escaped(name),
        LastModified: modified.toISOString(),
        ETag: etag,
        Size: body.length,
      };
      return tag(
        'Contents',
        Object.entries(fields)
          .map((field) => tag(...field))
          .join(''),
      );
    });
    const isTruncated = page.length < names.length;
    const more =
      tag('IsTruncated', isTruncated) +
      (isTruncated ? tag('NextContinuationToken', escaped(page.at(-1))) : '');
    return { body: tag('ListBucketResult', tag('KeyCount', page.length) + more + entries.join('')) };
  }
}
