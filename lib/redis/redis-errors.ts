import { CohortSyncError, toError } from '../contract/errors.js';
import type { Login } from './endpoint.js';

export const USE_THE_PRIMARY =
  "Use the primary's URL: on ElastiCache, the primary endpoint and not the reader endpoint.";

const PASSING_REPLY =
  /^(LOADING|CLUSTERDOWN|TRYAGAIN|MASTERDOWN|BUSY|NOREPLICAS|UNBLOCKED|MOVED|ASK)\b|max number of clients|IAM Authentication/;
const REPLICA_REPLY = /^READONLY|^ERR WAIT cannot be used with (replica|slave)/;
const CREDENTIALS_REPLY = /^(WRONGPASS|NOAUTH)\b|^ERR (AUTH|invalid password)/;
const DATABASE_REPLY = /^ERR (SELECT|DB index)/;
const CERTIFICATE_CODE = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/;

/**
 * Sorts a client or server error into passing and permanent. The original is not kept as the cause,
 * because ioredis attaches the command to it, which for AUTH holds the password.
 */
export function explainRedisError(thrown: unknown, address: string, login?: Login): CohortSyncError {
  if (thrown instanceof CohortSyncError) return thrown;
  const error: NodeJS.ErrnoException = toError(thrown);
  const line = error.message.split('\n')[0] || error.code || error.name;
  // A transaction that is refused as a whole wraps the reason.
  const said = line.replace(/^EXECABORT .*because of: |\.$/g, '');
  const server = `Redis at ${address}`;

  if (CERTIFICATE_CODE.test(error.code ?? '')) {
    return new CohortSyncError(
      'RedisRefused',
      `The certificate of ${server} is not trusted (${said}). Check the host name, or set ` +
        'NODE_EXTRA_CA_CERTS to the file of its certificate authority.',
    );
  }
  if (error.name !== 'ReplyError') {
    return new CohortSyncError(
      'RedisUnavailable',
      `Cannot reach ${server} (${said}). Check that it is running, the address, and the scheme: ` +
        'rediss:// if it uses TLS, and redis:// if not.',
    );
  }
  if (REPLICA_REPLY.test(said)) {
    // Just after a failover, the right name can still lead to the old primary.
    return new CohortSyncError(
      'RedisUnavailable',
      `${server} is a replica, and takes no writes. After a failover, that passes. If it lasts, the URL ` +
        `is a replica's. ${USE_THE_PRIMARY}`,
    );
  }
  if (/\bMISCONF\b/.test(said)) {
    return new CohortSyncError(
      'RedisRefused',
      `${server} refuses writes because it cannot save to its disk (MISCONF). Its log has the cause: ` +
        'usually a full disk, a folder that it may not write to, or too little memory to fork. Writes ' +
        'resume after a save succeeds.',
    );
  }
  if (/^ERR unknown command\W+wait\b/i.test(said)) {
    return new CohortSyncError(
      'RedisRefused',
      `${server} has no WAIT command, without which a failover could lose writes unnoticed. Use a server ` +
        'that has it: node-based ElastiCache and not Serverless, with no proxy or rename-command that hides it.',
    );
  }
  if (PASSING_REPLY.test(said)) {
    return new CohortSyncError('RedisUnavailable', `${server} is not ready (${said}). Try again shortly.`);
  }
  if (CREDENTIALS_REPLY.test(said)) {
    return new CohortSyncError(
      'RedisRefused',
      `${server} refused the credentials (${said}). ${login?.advice ?? 'Check the user name and password.'}`,
    );
  }
  if (said.startsWith('OOM')) {
    return new CohortSyncError(
      'RedisOutOfMemory',
      `${server} is out of memory. Raise maxmemory or free some, then run the request again.`,
    );
  }
  return new CohortSyncError('RedisRefused', `${server} refused a command (${said}). ${adviceOn(said)}`);
}

function adviceOn(refusal: string): string {
  if (refusal.startsWith('WRONGTYPE'))
    return 'Something else has written a key under this prefix: remove it, or use another prefix.';
  if (DATABASE_REPLY.test(refusal)) return 'Correct the database number in the URL, or leave it out.';
  return 'Check that the server is Redis 7 or Valkey, and that the user may run this command.';
}
