#!lua flags=allow-oom
-- Changes the note of a delivery if nobody has since the caller read it. A change that completes the delivery also
-- lists it: it gets its number and its stamp. Anything but a conflict writes, for WAIT's sake.
-- KEYS[1]  the inbox
-- ARGV     the delivery's id, the note that was read ('' for none), and the new one ('' removes it). To list it: the
--          delivery as a JSON object, when it was opened if it is a whole list (else 0), and a stamp to exceed.
--          A delivery that is being restored also brings the stamp that it had.
-- Returns  'changed', 'conflict', or 'listed' if there is no note because the inbox has the delivery

local id, before, after = ARGV[1], ARGV[2], ARGV[3]
local field = 'delivery:' .. id

local function digits(number)
  return string.format('%.0f', number)
end

local function list(json, openedAt, floor)
  local head = redis.call('HMGET', KEYS[1], 'revision', 'next', 'latest', 'ids', 'bytes', 'listOpenedAt', 'born')
  for at = 1, #head do
    head[at] = tonumber(head[at] or 0)
  end
  local revision, number, latest, ids, bytes, listOpenedAt, born = unpack(head)
  local delivery = cjson.decode(json)
  local clock = redis.call('TIME')
  local stamp = tonumber(ARGV[7]) or math.max(clock[1] * 1000000 + clock[2], revision + 1, floor + 1)
  latest = math.max(latest, delivery.time)

  local entry = string.format('{"stamp":%.0f,"latest":%.0f,"idsBefore":%.0f,"bytesBefore":%.0f,',
    stamp, latest, ids, bytes) .. string.sub(json, 2)
  redis.call('HSET', KEYS[1], 'entry:' .. digits(number), entry, 'id:' .. id, delivery.nonce,
    'revision', digits(stamp), 'next', digits(number + 1), 'latest', digits(latest),
    'ids', digits(ids + delivery.ids), 'bytes', digits(bytes + delivery.bytes),
    'born', digits(born > 0 and born or stamp))
  if openedAt > listOpenedAt then
    redis.call('HSET', KEYS[1], 'list', digits(stamp), 'listOpenedAt', digits(openedAt))
  end
end

if (redis.call('HGET', KEYS[1], field) or '') ~= before then
  return 'conflict'
end
if before == '' and redis.call('HEXISTS', KEYS[1], 'id:' .. id) == 1 then
  redis.call('HSET', KEYS[1], 'touched', id)
  return 'listed'
end

-- The field 'noted' has the ids that have a note, each after a space.
local noted = redis.call('HGET', KEYS[1], 'noted') or ''
if after ~= '' then
  redis.call('HSET', KEYS[1], field, after, 'noted', before == '' and noted .. ' ' .. id or noted)
elseif before ~= '' then
  redis.call('HDEL', KEYS[1], field)
  redis.call('HSET', KEYS[1], 'noted', (string.gsub(noted, ' ' .. id, '')))
end
if ARGV[4] then
  list(ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6]))
end
return 'changed'
