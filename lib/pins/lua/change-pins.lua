-- Sets and removes pins, and raises their revision, unless that would pass the limit.
-- KEYS[1]  the cohort's pins
-- ARGV     the field that holds the revision, the most pins, and then pairs of an id and its pin ('' removes it)
-- Returns  'changed' or 'full'

local count = redis.call('HLEN', KEYS[1]) - redis.call('HEXISTS', KEYS[1], ARGV[1])
for at = 3, #ARGV, 2 do
  if ARGV[at + 1] ~= '' then
    count = count + 1 - redis.call('HEXISTS', KEYS[1], ARGV[at])
  end
end
if count > tonumber(ARGV[2]) then
  return 'full'
end

for at = 3, #ARGV, 2 do
  if ARGV[at + 1] == '' then
    redis.call('HDEL', KEYS[1], ARGV[at])
  else
    redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1])
  end
end
local time = redis.call('TIME')
local revision = tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0)
revision = math.max(revision + 1, time[1] * 1000 + math.floor(time[2] / 1000))
redis.call('HSET', KEYS[1], ARGV[1], string.format('%d', revision))
return 'changed'
