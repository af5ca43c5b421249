#!lua flags=no-writes
-- Reads the notes of an inbox's deliveries.
-- KEYS[1]  the inbox
-- Returns  a pair for each: its id and its note

local notes = {}
for id in string.gmatch(redis.call('HGET', KEYS[1], 'noted') or '', '%x+') do
  notes[#notes + 1] = { id, redis.call('HGET', KEYS[1], 'delivery:' .. id) }
end
return notes
