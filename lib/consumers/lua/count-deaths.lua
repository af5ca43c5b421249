-- Counts the consumers that started the handler on a stream entry and never came back from it. The caller
-- holds the message's lease, so any other consumer named here is gone. Running it again changes
-- nothing more.
-- KEYS[1]  '<deaths>:<the consumer that is running the handler, if any>'
-- ARGV     the consumer, the number of deaths from which it will not start the handler (0 to say that the
--          handler has ended), and milliseconds for which the count is kept
-- Returns  the deaths so far

local me = ARGV[1]
local count, runner = string.match(redis.call('GET', KEYS[1]) or '0:', '^(%d+):(.*)$')
local deaths = tonumber(count)
if runner ~= '' and runner ~= me then deaths = deaths + 1 end

local starts = deaths < tonumber(ARGV[2])
redis.call('SET', KEYS[1], deaths .. ':' .. (starts and me or ''), 'PX', ARGV[3])
return deaths
