-- Sets and removes pins, and raises their revision, unless that would pass the limit.
-- KEYS[1]  the cohort's pins
-- ARGV     the fields that hold the revision and the first end, the most pins, when the first of these pins ends ('' for
--          never), and then pairs of an id and its pin ('' removes it, and '-' before a pin removes only that one)
-- Returns  'changed' or 'full'

local count = redis.call('HLEN', KEYS[1]) - redis.call('HEXISTS', KEYS[1], ARGV[1]) - redis.call('HEXISTS', KEYS[1], ARGV[2])
for at = 5, #ARGV, 2 do
  if string.sub(ARGV[at + 1], 1, 1) == '[' then
    count = count + 1 - redis.call('HEXISTS', KEYS[1], ARGV[at])
  end
end
if count > tonumber(ARGV[3]) then
  return 'full'
end

local hasChanged = false
for at = 5, #ARGV, 2 do
  local id, pin = ARGV[at], ARGV[at + 1]
  if string.sub(pin, 1, 1) == '[' then
    redis.call('HSET', KEYS[1], id, pin)
    hasChanged = true
  elseif pin == '' or redis.call('HGET', KEYS[1], id) == string.sub(pin, 2) then
    redis.call('HDEL', KEYS[1], id)
    hasChanged = true
  end
end
if not hasChanged then
  return 'changed'
end
local time = redis.call('TIME')
local revision = tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0)
revision = math.max(revision + 1, time[1] * 1000 + math.floor(time[2] / 1000))
redis.call('HSET', KEYS[1], ARGV[1], string.format('%d', revision))
if ARGV[4] ~= '' then
  -- The revision beside it shows a reader of all pins that one has come meanwhile.
  local first = string.match(redis.call('HGET', KEYS[1], ARGV[2]) or ARGV[4], '%d+')
  redis.call('HSET', KEYS[1], ARGV[2], string.format('%d %d', math.min(first, ARGV[4]), revision))
end
return 'changed'
