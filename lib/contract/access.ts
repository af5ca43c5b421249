// The ACL rules of each kind of user: for the cache that the construct creates, the docs and `doctor`.
import { promotionChannel, requestChannel } from './channels.js';

export type Access = 'read' | 'write' | 'request' | 'consume';

/** What client libraries send to connect, check their health and find their way in a cluster. */
const FINDING_THE_WAY =
  '+@connection -@dangerous +info +cluster|slots +cluster|shards +cluster|nodes +cluster|info';

/** Whatever a connection, a step, the listener or one of their Lua scripts sends. */
export const WRITER_COMMANDS = [
  ...(['info', 'ping', 'time', 'wait', 'asking', 'cluster|slots', 'cluster|nodes'] as const),
  ...(['multi', 'exec', 'eval', 'scan', 'memory|usage'] as const),
  ...(['sadd', 'srem', 'sscan', 'scard', 'smembers', 'sismember'] as const),
  ...(['hget', 'hmget', 'hgetall', 'hset', 'hdel', 'hlen', 'hscan'] as const),
  ...(['get', 'mget', 'set', 'mset', 'exists', 'expire', 'persist', 'del', 'unlink'] as const),
  ...(['publish', 'subscribe', 'cluster|info', 'hexists', 'pttl', 'pexpire', 'rename'] as const),
  ...(['lpos', 'lpush', 'ltrim', 'lrange', 'lrem'] as const),
] as const;

const COMMANDS: Readonly<Record<Access, readonly string[]>> = {
  write: WRITER_COMMANDS.map((name) => `+${name}`),
  /** Nothing here lists keys or runs a script. Some clients wrap every pipeline in a transaction. */
  read: [
    FINDING_THE_WAY,
    '+smembers +sismember +smismember +scard +sscan +hget +hmget +exists +subscribe +unsubscribe',
    '+multi +exec +discard',
    '+get +mget +hgetall +hscan +time',
  ],
  request: [FINDING_THE_WAY, '+publish'],
  consume: [
    FINDING_THE_WAY,
    '+publish +subscribe +eval +time +get +set +del +unlink +exists +pttl +pexpire +rename',
    '+hget +hmget +hgetall +hexists +hset +hdel +lpos +lpush +ltrim +lrange +lrem',
    '+xadd +xlen +xrange +xtrim +xreadgroup +xack +xpending +xclaim +xinfo +xgroup',
  ],
};

export function accessString(access: Access, prefix: string): string {
  const reach = {
    write: `~${prefix}:* resetchannels &${prefix}:*`,
    read: `~${prefix}:* resetchannels &${promotionChannel(prefix)}`,
    request: `resetchannels &${requestChannel(prefix)}`,
    // Applications name their own channels. The cohorts' keys are out of reach.
    consume: `~${prefix}:group:* ~${prefix}:{groups}* ~${prefix}:stream:* &*`,
  };
  return ['on', reach[access], '-@all', ...COMMANDS[access]].join(' ');
}
