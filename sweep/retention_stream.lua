-- Goes through one slice of the oldest entries, and stops at the first that is to
-- stay. Answers how many are due, the last of them if more may follow, whether a
-- group holds the next one back, and whether the oldest id is no time.
-- after is where the last slice ended, and counted what a dry run found until then.
local after, counted = ARGV[6], tonumber(ARGV[7])
if redis.call('TYPE', key).ok ~= 'stream' then return {0, '', 0, 0} end
local excess = keep > 0 and redis.call('XLEN', key) - counted - keep or 0

local function millis(id) return tonumber(string.match(id, '^%d+')) end
-- An id's two numbers have 64 bits, which Lua cannot hold, so they are compared as digits.
local function padded(id)
  local time, sequence = string.match(id, '(%d+)-(%d+)')
  return string.rep('0', 20 - #time) .. time .. string.rep('0', 20 - #sequence) .. sequence
end

local from, odd = after == '' and '-' or '(' .. after, 0
local oldest = maxAge > 0 and redis.call('XRANGE', key, '-', '+', 'COUNT', 1)[1]
if oldest and (millis(oldest[1]) < earliest or millis(oldest[1]) >= latest) then
  odd, excess = 1, 0
  if after == '' then from = number(earliest) end
end

local groups = {}
for i, fields in ipairs(redis.call('XINFO', 'GROUPS', key)) do
  local group = {}
  for f = 1, #fields, 2 do group[fields[f]] = fields[f + 1] end
  groups[i] = {name = group.name, read = padded(group['last-delivered-id']), pending = group.pending > 0 and ''}
end
-- A group's pending list may name entries that are gone, so it is asked from the entry in hand.
local function wanted(id)
  local place = #groups > 0 and padded(id)
  for _, group in ipairs(groups) do
    if group.pending and group.pending < place then
      local entry = redis.call('XPENDING', key, group.name, id, '+', 1)[1]
      group.pending = entry and padded(entry[1])
    end
    if place > group.read or place == group.pending then return true end
  end
end

local ids = {}
local function finish(more, held)
  if #ids > 0 and step == 'drop' then
    if odd == 1 then
      redis.call('XDEL', key, unpack(ids))
    else
      redis.call('XTRIM', key, 'MAXLEN', redis.call('XLEN', key) - #ids)
    end
  end
  return {#ids, more and ids[#ids] or '', held, odd}
end

-- Pages start small and bytes are counted, since XRANGE copies the entries' values too.
local page, bytes = 1, 0
while #ids < slice and bytes < slice * 2048 do
  local entries = redis.call('XRANGE', key, from, '+', 'COUNT', math.min(page, slice - #ids))
  if #entries == 0 then return finish(false, 0) end
  for _, entry in ipairs(entries) do
    local time = millis(entry[1])
    local old = maxAge > 0 and time < now - maxAge
    local extra = #ids < excess and (window == 0 or time < now - window)
    if not (old or extra) then return finish(false, 0) end
    if wanted(entry[1]) then return finish(false, 1) end
    ids[#ids + 1] = entry[1]
    for _, word in ipairs(entry[2]) do bytes = bytes + #word + 256 end
  end
  from, page = '(' .. ids[#ids], math.min(page * 2, 64)
end
return finish(true, 0)
