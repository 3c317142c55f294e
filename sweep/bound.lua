-- Runs a guard, unless the key is no longer the one that was judged. Answers what
-- the guard did, the elements that it dropped, and those left.
-- ARGV: the type, its size command, 1 if it must have a TTL, the number of texts,
-- the texts of which its value must hold one, then the guard's own.
local key, size, texts = KEYS[1], ARGV[2], tonumber(ARGV[4])
if redis.call('TYPE', key).ok ~= ARGV[1] or ARGV[3] == '1' and redis.call('PTTL', key) < 0 then
  return {0, 0, 0}
end
if texts > 0 then
  local value, held = redis.call('GET', key), false
  for i = 1, texts do held = held or string.find(value, ARGV[4 + i], 1, true) end
  if not held then return {0, 0, 0} end
end

-- A guard hides errors, as it must not fail the write that it follows. Here they are told.
local failure
local telling = setmetatable({pcall = function(name, ...)
  local reply = redis.pcall(name, ...)
  if type(reply) == 'table' and reply.err and name ~= 'HPTTL' then failure = failure or reply end
  return reply
end}, {__index = redis})
local function guard(redis, ARGV)
--[[guard]]
end

local before = size ~= '' and redis.call(size, key) or 0
local did = guard(telling, {unpack(ARGV, 5 + texts)})
if failure then return failure end
local after = size ~= '' and redis.call(size, key) or 0
return {did, before - after, after}
