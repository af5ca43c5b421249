#!lua flags=allow-oom
-- Raises one seal, unless its shard has lost something. It never lowers it.
-- KEYS[1]  the seal
-- ARGV     the text that its field 'vault' must have, the least sequence that it must have been issued, the field
--          to raise ('issued' or 'confirmed'), and the sequence to raise it to ('' for the next one)
-- Returns  the sequence, or nil if the seal is not as expected
local vault, issued, current = unpack(redis.call('HMGET', KEYS[1], 'vault', 'issued', ARGV[3]))
if vault ~= ARGV[1] or tonumber(issued or 0) < tonumber(ARGV[2]) then
  return nil
end
local sequence = tonumber(ARGV[4])
if not sequence then
  -- It follows the clock, so a shard that has gone back unnoticed seldom gives out a number twice.
  local time = redis.call('TIME')
  sequence = math.max(tonumber(issued) + 1, time[1] * 1000 + math.floor(time[2] / 1000))
end
redis.call('HSET', KEYS[1], ARGV[3], string.format('%.0f', math.max(sequence, tonumber(current or 0))))
return sequence
