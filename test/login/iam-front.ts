// Stands in for ElastiCache's IAM login, in front of each node of a real server or cluster. It ends TLS,
// checks each token's signature and age, and drops a connection 12 hours after its last login.
import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { accessString } from '../../lib/contract/access.js';
import { bytesOf, pipelineOf } from '../../lib/redis/pipeline.js';
import { loopbackCertificate } from '../../scripts/servers/certificate.js';
import { HOST, reservePorts } from '../../scripts/servers/ports.js';

export const CACHE = 'cs-cache';
const REGION = 'eu-west-1';
/** Known only to the front and the servers. */
const INNER_PASSWORD = 'inner';
const SESSION_MS = 12 * 3_600_000;

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const hmac = (key, text) => createHmac('sha256', key).update(text).digest();

/** Signature Version 4, worked out here so that the product's signer does not check itself. */
function problemOf(user, token, { cache, region, admits }) {
  const [host, search = ''] = token.split('/?');
  const query = new URLSearchParams(search);
  const signature = query.get('X-Amz-Signature');
  query.delete('X-Amz-Signature');
  query.sort();
  if (host !== cache || query.get('User') !== user || query.get('Action') !== 'connect')
    return 'misaddressed';

  const time = query.get('X-Amz-Date');
  const scope = [time.slice(0, 8), region, 'elasticache', 'aws4_request'];
  const request = ['GET', '/', query.toString(), `host:${cache}\n`, 'host', sha256('')].join('\n');
  const key = scope.reduce(hmac, `AWS4${process.env.AWS_SECRET_ACCESS_KEY}`);
  const signed = ['AWS4-HMAC-SHA256', time, scope.join('/'), sha256(request)].join('\n');
  if (hmac(key, signed).toString('hex') !== signature) return 'badly signed';
  if (!admits(query.get('X-Amz-Credential').split('/')[0], user)) return 'not allowed';

  const signedAt = Date.parse(time.replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
  return Date.now() - signedAt > Math.min(900, Number(query.get('X-Amz-Expires'))) * 1000
    ? 'expired'
    : undefined;
}

/** The first whole command of the bytes, and its length. */
function firstCommand(bytes) {
  let at = 0;
  const header = () => {
    const end = bytes.indexOf('\r\n', at);
    if (end < 0) return undefined;
    const count = Number(bytes.toString('latin1', at + 1, end));
    at = end + 2;
    return count;
  };
  const words = [];
  for (let left = header(); left !== 0; left--) {
    const length = left === undefined ? undefined : header();
    if (length === undefined || at + length + 2 > bytes.length) return undefined;
    words.push(bytes.subarray(at, at + length));
    at += length + 2;
  }
  return { words, length: at };
}

const DEFAULTS = {
  cache: CACHE,
  region: REGION,
  /** The access rules of each, by its name. */
  users: Object.fromEntries(['read', 'write', 'consume'].map((user) => [user, accessString(user, 'cs')])),
  /** Whether the owner of an access key may log in as a user. */
  admits: (_accessKey, _user) => true,
};

export async function startIamFront(nodes, options = DEFAULTS) {
  const { certFile, keyFile } = loopbackCertificate();
  const fronts = new Map();
  const sessions = new Set();
  const seen = { logins: 0, refusals: [], dropped: 0 };

  function checkLogin(session, words) {
    const at = words.slice(0, 3).findIndex((word) => /^auth$/i.test(word));
    if (at < 0 || !/^(auth|hello)$/i.test(words[0])) return;
    const problem = problemOf(String(words[at + 1]), String(words[at + 2]), options);
    words[at + 2] = problem ?? INNER_PASSWORD;
    if (problem) return void seen.refusals.push(problem);
    seen.logins++;
    session.loggedInAt = Date.now();
  }

  function relay(outer, port) {
    const inner = connect(port, HOST).setNoDelay();
    const session = { outer, loggedInAt: Date.now() };
    sessions.add(session);
    let unread = Buffer.alloc(0);
    outer.setNoDelay().on('data', (chunk) => {
      unread = Buffer.concat([unread, chunk]);
      for (let next = firstCommand(unread); next; next = firstCommand(unread)) {
        unread = unread.subarray(next.length);
        checkLogin(session, next.words);
        inner.write(bytesOf(pipelineOf([{ name: String(next.words[0]), args: next.words.slice(1) }])));
      }
    });
    // The nodes name each other by their own ports, which have as many digits as the fronts'.
    const outward = (text, own) =>
      fronts.has(Number(own)) ? `:${fronts.get(Number(own)).ports.port}` : text;
    inner.on('data', (chunk) =>
      outer.write(chunk.toString('latin1').replace(/:(\d{5})(?=[\r@])/g, outward), 'latin1'),
    );
    for (const socket of [inner, outer]) {
      socket.on('error', () => {});
      socket.on('close', () => {
        sessions.delete(session);
        inner.destroy();
        outer.destroy();
      });
    }
  }

  for (const { client, port } of nodes) {
    for (const [user, rules] of Object.entries(options.users))
      await client.acl('SETUSER', user, `>${INNER_PASSWORD}`, ...rules.split(' '));
    const ports = await reservePorts();
    const identity = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
    const server = createServer(identity, (outer) => relay(outer, port));
    await once(server.listen(ports.port, HOST), 'listening');
    fronts.set(port, { server, ports });
  }

  return {
    seen,
    port: fronts.get(nodes[0].port).ports.port,
    /** What `grantRead` and its like give an application, and the certificate for a child process. */
    environment: (user) => ({
      COHORT_SYNC_REDIS: `rediss://${user}@${HOST}:${fronts.get(nodes[0].port).ports.port}`,
      COHORT_SYNC_REDIS_IAM_CACHE: CACHE,
      COHORT_SYNC_REDIS_REGION: REGION,
      NODE_EXTRA_CA_CERTS: certFile,
      SSL_CERT_FILE: certFile,
    }),
    dropExpired() {
      for (const { outer, loggedInAt } of sessions) {
        if (Date.now() - loggedInAt < SESSION_MS) continue;
        seen.dropped++;
        outer.destroy();
      }
    },
    stop() {
      for (const { outer } of sessions) outer.destroy();
      for (const { server, ports } of fronts.values()) {
        server.close();
        ports.release();
      }
    },
  };
}
