#!lua flags=allow-oom
-- Joins a lane of the queue or stays in it, and takes a place if it is this request's turn.
-- A request is in one lane at a time, but one that leaves a place for sources goes on counting as its holder.
-- Entries that were not renewed are dropped.
-- KEYS[1]  the queue: a hash of request id to '<ticket>:<expiry>:<state>:<lane>:<since when it counts as a source>'.
--          The state is empty, 'urgent', or since when it holds a place. Times are in milliseconds.
-- ARGV     the request's id, milliseconds for which to keep its entry, the lane, the lane's number of places (0 only
--          renews an entry in that lane, and drops any other), 1 if it goes before those that wait, and the most ids
--          to return
-- Returns  nil if it holds a place or only renews. Otherwise {the number of requests ahead of it,
--          {for how long each holder has had its place}, {the ids of those ahead, unless there are too many}}

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local id, lane, places = ARGV[1], ARGV[3], tonumber(ARGV[4])
-- No entry is kept for this long, so a later expiry is from a clock that was ahead.
local latest = now + 2 * 3600 * 1000

-- Gives an entry's ticket, and its state in this lane, which is nil if it is in another.
local function parse(text)
  local ticket, expiry, state, its, source = string.match(text or '', '(%d+):(%d+):(%w*):(%a+):(%d*)')
  if not ticket or tonumber(expiry) <= now or tonumber(expiry) > latest then return nil end
  if lane == 'source' and source ~= '' then return tonumber(ticket), source, source end
  return tonumber(ticket), its == lane and state or nil, source
end

local mine, myState, mySource = parse(redis.call('HGET', KEYS[1], id))

local function save(ticket, state)
  local source = lane == 'source' and tonumber(state) and state or mySource or ''
  redis.call('HSET', KEYS[1], id, string.format('%d:%d:%s:%s:%s', ticket, now + ARGV[2], state, lane, source))
end

-- Holders renew with every change to their record, so that must not read the whole queue.
if myState and (tonumber(myState) or places == 0) then return save(mine, myState) end
if places == 0 then
  redis.call('HDEL', KEYS[1], id)
  return nil
end

if not myState then mine = nil end
myState = ARGV[5] == '1' and 'urgent' or ''
local entries = redis.call('HGETALL', KEYS[1])
local ahead, heldFor, expired, last = {}, {}, {}, 0
for i = 1, #entries, 2 do
  local other, ticket, state = entries[i], parse(entries[i + 1])
  if other ~= id and not ticket then
    expired[#expired + 1] = other
  elseif other ~= id and state then
    last = math.max(last, ticket)
    local since = tonumber(state)
    if since then heldFor[#heldFor + 1] = math.max(now - since, 0) end
    if since or (state == myState and (not mine or ticket < mine)) or (state ~= myState and state == 'urgent') then
      ahead[#ahead + 1] = other
    end
  end
end

local holds = #ahead < places
save(mine or last + 1, holds and string.format('%d', now) or myState)
-- Only now: in a slot that is migrating, a script cannot write to a key that it has emptied.
for _, other in ipairs(expired) do redis.call('HDEL', KEYS[1], other) end

if holds then return nil end
return { #ahead, heldFor, #ahead <= tonumber(ARGV[6]) and ahead or {} }
