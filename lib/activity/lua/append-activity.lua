#!lua flags=allow-oom
-- Adds an entry to a log, unless it is there. It runs on a full server too, as a delete does.
-- KEYS[1]  the log
-- ARGV     the entry's name, a token that a retry of the same change has too, the entry's JSON, and 'folds' if a
--          repeat is counted in the entry that the log has, as long as only such entries have come since
-- Returns  the number of fields if the entry is new, and otherwise 0

local DAY_MS = 86400000
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local head = redis.call('HMGET', KEYS[1], 'revision', 'newest', 'foldsSince')
local revision, newest = tonumber(head[1] or 0), tonumber(head[2] or 0)
local folds = ARGV[4] == 'folds'
local field = 'entry:' .. ARGV[1] .. (folds and (head[3] or '') or '')

local stored = redis.call('HGET', KEYS[1], field)
if stored then
  local time, count, token, json = string.match(stored, '^(%d+) %d+ (%d+) (%w+) (.*)$')
  if not folds or token == ARGV[2] then
    return 0
  end
  redis.call('HSET', KEYS[1], field, string.format('%s %d %d %s ', time, now, count + 1, ARGV[2]) .. json)
  -- The vault follows the revision, and a count is worth only one write a day.
  if now - revision > DAY_MS then
    redis.call('HSET', KEYS[1], 'revision', string.format('%d', now))
  end
  return 0
end

local time = string.format('%d', math.max(now, newest + 1))
redis.call('HSET', KEYS[1], field, time .. ' ' .. time .. ' 1 ' .. ARGV[2] .. ' ' .. ARGV[3],
  'newest', time, 'revision', string.format('%d', math.max(now, revision + 1)))
if not folds then
  redis.call('HSET', KEYS[1], 'foldsSince', time)
end
return redis.call('HLEN', KEYS[1])
