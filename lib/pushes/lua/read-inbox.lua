#!lua flags=no-writes
-- Reads some fields of an inbox, with the oldest delivery that waits and the server's clock.
-- KEYS[1]  the inbox
-- ARGV     the fields
-- Returns  the time in seconds and microseconds, the entry of that delivery, and the values of the fields

local oldest = redis.call('HGET', KEYS[1], 'entry:' .. (redis.call('HGET', KEYS[1], 'done') or 0))
return { redis.call('TIME'), oldest, redis.call('HMGET', KEYS[1], unpack(ARGV)) }
