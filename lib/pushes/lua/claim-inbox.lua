#!lua flags=allow-oom
-- Claims the duty to start a request for an inbox, unless nothing waits or one is on its way. That request removes
-- the claim.
-- KEYS[1]  the inbox
-- ARGV     milliseconds for which the claim holds
-- Returns  1 if the caller must start the request, and otherwise 0

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local head = redis.call('HMGET', KEYS[1], 'next', 'done', 'claimed')
if (head[1] or '0') == (head[2] or '0') or tonumber(head[3] or 0) > now then
  return 0
end
redis.call('HSET', KEYS[1], 'claimed', string.format('%.0f', now + ARGV[1]))
return 1
