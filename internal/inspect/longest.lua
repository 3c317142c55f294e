-- One page of a collection: the bytes of its longest element, and where the next
-- page starts. The cursor is empty before the first page and after the last.
local key, kind, cursor, size = KEYS[1], ARGV[1], ARGV[2], 128
local longest, following = 0, ''
local function measure(words, step)
  for i = 1, #words, step do longest = math.max(longest, #words[i]) end
end
local scan = ({hash = 'HSCAN', set = 'SSCAN', zset = 'ZSCAN'})[kind]
if scan then
  local page = redis.call(scan, key, cursor == '' and '0' or cursor, 'COUNT', size)
  measure(page[2], kind == 'zset' and 2 or 1)
  if page[1] ~= '0' then following = page[1] end
elseif kind == 'list' then
  local first = tonumber(cursor) or 0
  local page = redis.call('LRANGE', key, first, first + size - 1)
  measure(page, 1)
  if #page == size then following = string.format('%d', first + size) end
elseif kind == 'stream' then
  local page = redis.call('XRANGE', key, cursor == '' and '-' or cursor, '+', 'COUNT', size)
  for _, entry in ipairs(page) do measure(entry[2], 1) end
  if #page == size then following = page[size][1] end
end
return {longest, following}
