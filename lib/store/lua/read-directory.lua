#!lua flags=allow-oom
-- Reads entries of one copy of the directory, and starts that copy if the shard has none.
-- KEYS[1]  the copy, a set
-- ARGV     a pattern for the entries, and the head for a new copy
-- Returns  {head, entry...}

local function matching(pattern)
  local found, cursor = {}, '0'
  repeat
    local page = redis.call('SSCAN', KEYS[1], cursor, 'MATCH', pattern, 'COUNT', 1000)
    cursor = page[1]
    for _, member in ipairs(page[2]) do
      found[#found + 1] = member
    end
  until cursor == '0'
  return found
end

local head = matching('copy:*')[1]
if not head then
  head = ARGV[2]
  redis.call('SADD', KEYS[1], head)
end
local reply = matching(ARGV[1])
table.insert(reply, 1, head)
return reply
