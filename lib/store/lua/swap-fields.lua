#!lua flags=allow-oom
-- Changes fields of a hash if some of its fields are still as the caller read them. It runs on a full server too,
-- because freeing memory starts with a change to a record.
-- KEYS[1]  the hash
-- ARGV     milliseconds for which to keep the hash ('' leaves that as it is, -1 is for good and 0 removes it), the
--          number of expected fields, the number of fields to remove, and then: pairs of a field and its expected
--          value ('' for none), the fields to remove, and pairs of a field and its new value
-- Returns  1 if it was changed, and 0 if a field was not as expected
local firstRemoved = 4 + 2 * ARGV[2]
local firstSet = firstRemoved + ARGV[3]
for at = 4, firstRemoved - 1, 2 do
  if (redis.call('HGET', KEYS[1], ARGV[at]) or '') ~= ARGV[at + 1] then
    return 0
  end
end

-- Setting comes first: in a slot that is migrating, a script cannot write to a key that it has emptied.
if #ARGV >= firstSet then
  redis.call('HSET', KEYS[1], unpack(ARGV, firstSet))
end
if firstSet > firstRemoved then
  redis.call('HDEL', KEYS[1], unpack(ARGV, firstRemoved, firstSet - 1))
end
if ARGV[1] == '-1' then
  redis.call('PERSIST', KEYS[1])
elseif ARGV[1] ~= '' then
  redis.call('PEXPIRE', KEYS[1], ARGV[1])
end
return 1
