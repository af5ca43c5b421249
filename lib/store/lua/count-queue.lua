#!lua flags=no-writes
-- Counts the entries of the queue that have not expired.
-- KEYS[1]  the queue, as take-place.lua describes it
-- Returns  {requests that read a source, requests that hold any other place, requests that wait for one}

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local entries = redis.call('HGETALL', KEYS[1])
local reading, running, waiting = 0, 0, 0
for i = 2, #entries, 2 do
  local expiry, state, lane = string.match(entries[i], '%d+:(%d+):(%w*):(%a+)')
  if expiry and tonumber(expiry) > now then
    if not tonumber(state) then
      waiting = waiting + 1
    elseif lane == 'source' then
      reading = reading + 1
    else
      running = running + 1
    end
  end
end
return { reading, running, waiting }
