// Makes a real server follow the virtual clock, in what scripts read and in when keys expire.
import type { Pipeline, WireCommand } from '../product.js';
import { pipelineFrom, type Words } from '../wire.js';

const PRELUDE = `
local function call(name, ...)
  if name == 'TIME' then return redis.call('HMGET', 'clock', 'seconds', 'microseconds') end
  if name ~= 'PEXPIRE' then return redis.call(name, ...) end
  local key, ms = ...
  return redis.call('PEXPIREAT', key, string.format('%d', redis.call('HGET', 'clock', 'ms') + ms))
end
`;

const EXPIRE = `
local soonest = ARGV[1] + 3600000
for _, key in ipairs(redis.call('KEYS', '*')) do
  local at = redis.call('PEXPIRETIME', key)
  if at > tonumber(ARGV[1]) then soonest = math.min(soonest, at) elseif at > 0 then redis.call('DEL', key) end
end
return soonest`;

export function scriptOnVirtualClock(source: string): string {
  if (!/'(TIME|PEXPIRE)'/.test(source)) return source;
  return source.replaceAll('redis.call(', 'call(').replace(/^(#!.*)?/, `$1${PRELUDE}`);
}

export function setClock(now: number): WireCommand {
  const fields = { ms: now, seconds: Math.floor(now / 1000), microseconds: (now % 1000) * 1000 };
  return { name: 'hset', args: ['clock', ...Object.entries(fields).flat()] };
}

/** What TIME answers outside a script. */
export function timeReplyOf(now: number): Buffer[] {
  return [Math.floor(now / 1000), (now % 1000) * 1000].map((part) => Buffer.from(String(part)));
}

/** Removes the keys that are due, and answers with the time at which to do so again. */
export function expireKeys(now: number): WireCommand {
  return { name: 'eval', args: [EXPIRE, 0, now] };
}

/** Undefined if none of the commands sets an expiry. */
export function withVirtualExpiries(
  commands: readonly Words[],
  now: number,
): { pipeline: Pipeline; soonest: number } | undefined {
  let soonest = Number.POSITIVE_INFINITY;
  const timeIn = (length: string | undefined, unitMs: number): string => {
    soonest = Math.min(soonest, now + Number(length) * unitMs);
    return String(now + Number(length) * unitMs);
  };
  const rewritten = commands.map((words) => {
    const [name, key = '', length] = words;
    if (name === 'expire' || name === 'pexpire')
      return ['pexpireat', key, timeIn(length, name === 'expire' ? 1000 : 1), ...words.slice(3)];
    const at = name === 'set' ? words.findIndex((word, index) => index > 2 && /^[EP]X$/.test(word)) : -1;
    return at < 0
      ? words
      : words.toSpliced(at, 2, 'PXAT', timeIn(words[at + 1], words[at] === 'EX' ? 1000 : 1));
  });
  if (!Number.isFinite(soonest)) return undefined;
  return { pipeline: pipelineFrom(rewritten), soonest };
}
