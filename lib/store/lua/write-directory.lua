#!lua flags=allow-oom
-- Changes entries of one copy of the directory, unless it has been lost since it was read.
-- KEYS[1]  the copy, a set
-- ARGV     the copy's head without a revision, a new revision, 1 to declare the copy complete, the number of entries
--          to remove, those entries, and the entries to add
-- Returns  1 if it was changed, and 0 if this is no longer that copy

local head, cursor = nil, '0'
repeat
  local page = redis.call('SSCAN', KEYS[1], cursor, 'MATCH', ARGV[1] .. '*', 'COUNT', 1000)
  cursor, head = page[1], page[2][1]
until head or cursor == '0'
if not head then
  return 0
end

-- Adding comes first: in a slot that is migrating, a script cannot write to a key that it has emptied.
local firstAdded = 5 + ARGV[4]
for at = firstAdded, #ARGV do
  redis.call('SADD', KEYS[1], ARGV[at])
end
for at = 5, firstAdded - 1 do
  redis.call('SREM', KEYS[1], ARGV[at])
end
local revised = ARGV[1] .. ':' .. ARGV[2]
if (head ~= ARGV[1] or ARGV[3] == '1') and head ~= revised then
  redis.call('SADD', KEYS[1], revised)
  redis.call('SREM', KEYS[1], head)
end
return 1
