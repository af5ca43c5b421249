// A harmless use of each command, on keys that belong to no cohort.
import type { WRITER_COMMANDS } from '../../contract/access.js';
import { promotionChannel } from '../../contract/channels.js';
import { DEFAULT_GROUP_TYPE } from '../../contract/names.js';
import type { Argument, WireCommand } from '../../redis/commands.js';
import type { Keys } from '../../store/keys.js';

/** In case the keys cannot be removed. */
export const TTL_SECONDS = 60;

type WriterCommand = (typeof WRITER_COMMANDS)[number];
/** WAIT has a check of its own, and the others are in `unsentTrials`. */
type Elsewhere = 'wait' | 'publish' | 'subscribe';
type Trials<Name extends string = string> = Readonly<Record<Name, readonly Argument[]>>;

const ONLY_IN_A_CLUSTER = ['asking', 'cluster'];

/** No id has a control character, so this key is nobody's. */
function nobodysIndexKey(keys: Keys): string {
  return `${keys.memberPrefix(DEFAULT_GROUP_TYPE)}\0doctor`;
}

function commandsOf(trials: Trials): WireCommand[] {
  return Object.entries(trials).map(([label, args]) => {
    const [name, ...subcommand] = label.split('|');
    return { name: name!, args: [...subcommand, ...args] };
  });
}

/** In order. Its type makes it cover the writer's access rules. `scratch` starts keys in a slot of the server. */
export function writerTrials(keys: Keys, scratch: string, clustered: boolean): WireCommand[] {
  const [set, hash, list, text, renamed, absent] = ['set', 'hash', 'list', 'text', 'renamed', 'absent'].map(
    (name) => `${scratch}:${name}`,
  ) as [string, string, string, string, string, string];
  const trials: Trials<Exclude<WriterCommand, Elsewhere>> = {
    info: ['server'],
    ping: [],
    time: [],
    'cluster|slots': [],
    'cluster|nodes': [],
    'cluster|info': [],
    asking: [],
    scan: [0, 'COUNT', 1],
    eval: ['#!lua\nreturn 1', 1, absent],
    mset: [text, 1],
    set: [text, 1, 'EX', TTL_SECONDS],
    get: [text],
    mget: [text],
    pttl: [text],
    'memory|usage': [text],
    rename: [text, renamed],
    exists: [absent],
    persist: [absent],
    sadd: [set, 1],
    expire: [set, TTL_SECONDS],
    sscan: [set, 0],
    scard: [set],
    smembers: [set],
    sismember: [set, 1],
    srem: [nobodysIndexKey(keys), 1],
    hset: [hash, 1, 1],
    pexpire: [hash, TTL_SECONDS * 1000],
    hget: [hash, 1],
    hmget: [hash, 1],
    hgetall: [hash],
    hexists: [hash, 1],
    hlen: [hash],
    hscan: [hash, 0],
    hdel: [hash, 1],
    lpush: [list, 1],
    lpos: [list, 1],
    lrange: [list, 0, 0],
    ltrim: [list, 0, 0],
    lrem: [list, 0, 1],
    multi: [],
    exec: [],
    del: [set, hash, list, text, renamed],
    unlink: [set, hash, list, text, renamed],
  };
  return commandsOf(trials).filter(({ name }) => clustered || !ONLY_IN_A_CLUSTER.includes(name));
}

/** For a transaction that is never run: Redis checks them as it queues them, and no subscriber hears a thing. */
export function unsentTrials({ prefix }: Keys): WireCommand[] {
  return commandsOf({ publish: [promotionChannel(prefix), ''], subscribe: [promotionChannel(prefix)] });
}

/** What `CohortReader` and `serve` send. */
export function readerTrials(keys: Keys): WireCommand[] {
  const [member, record] = [nobodysIndexKey(keys), keys.record('\0doctor')];
  return commandsOf({
    smembers: [member],
    sismember: [member, 1],
    scard: [member],
    exists: [record],
    hget: [record, 1],
    hmget: [record, 1],
    sscan: [`${keys.bucketPrefix}doctor`, 0],
  });
}
