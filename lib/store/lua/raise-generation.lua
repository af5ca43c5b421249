#!lua flags=allow-oom
-- Raises the generation that some markers show, also on a full server. It never lowers one.
-- KEYS     the generations
-- ARGV     the new generation, and then for each key, 1 to write it even where there is none

local raised = {}
for at, found in ipairs(redis.call('MGET', unpack(KEYS))) do
  local current = found or (ARGV[at + 1] == '1' and 0)
  if current and tonumber(current) < tonumber(ARGV[1]) then
    raised[#raised + 1] = KEYS[at]
    raised[#raised + 1] = ARGV[1]
  end
end
if #raised > 0 then redis.call('MSET', unpack(raised)) end
