#!lua flags=no-writes
-- Reads a cohort's record together with the server's clock, by which every lease is judged.
-- KEYS[1]  the record
-- ARGV     the names of the texts that the caller has, in one string, and then the names of the fields to read. The
--          first of those lists the record's texts.
-- Returns  {milliseconds, {value...}, {the value of each text that the caller lacks}}; a value is nil when its field
--          is absent

local time = redis.call('TIME')
local values = redis.call('HMGET', KEYS[1], unpack(ARGV, 2))
local lacked = {}
for name in string.gmatch(values[1] or '', '%S+') do
  if not string.find(ARGV[1], name, 1, true) then lacked[#lacked + 1] = name end
end
local texts = #lacked > 0 and redis.call('HMGET', KEYS[1], unpack(lacked)) or {}
return { time[1] * 1000 + math.floor(time[2] / 1000), values, texts }
