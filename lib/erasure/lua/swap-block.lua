#!lua flags=allow-oom
-- Puts one block of a set in the place of another, so a key that has been unlinked does not come back.
-- KEYS[1]  the set
-- ARGV     the old block, and the new one
-- Returns  1 if the set had the old block, and otherwise 0

if redis.call('SREM', KEYS[1], ARGV[1]) == 0 then
  return 0
end
redis.call('SADD', KEYS[1], ARGV[2])
return 1
