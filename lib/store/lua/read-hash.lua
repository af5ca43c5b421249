#!lua flags=no-writes
-- Reads a hash, with the server's clock.
-- KEYS[1]  the hash
-- ARGV     nothing, to read it all. Or the number of fields that the caller knows of, and some to read again.
-- Returns  the time in milliseconds, a list of each field followed by its value, and 1 if those are all. They are all
--          whenever the hash has fewer fields than the caller knows of.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if #ARGV == 0 or redis.call('HLEN', KEYS[1]) < tonumber(ARGV[1]) then
  return { now, redis.call('HGETALL', KEYS[1]), 1 }
end
local entries = {}
for at = 2, #ARGV do
  entries[#entries + 1] = ARGV[at]
  entries[#entries + 1] = redis.call('HGET', KEYS[1], ARGV[at]) or ''
end
return { now, entries, 0 }
