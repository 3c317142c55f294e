-- The members that are due are those ranked from first on. Every step works that
-- out anew, so a member that was refreshed since the last one is no longer among them.
local unit = tonumber(ARGV[6])
local first, members, odd, due = 0, 0, 0, 0
if redis.call('TYPE', key).ok == 'zset' then
  members = redis.call('ZCARD', key)
  local function before(time)
    return redis.call('ZCOUNT', key, number(earliest / unit), '(' .. number(math.floor(time / unit)))
  end
  if unit > 0 then
    first = redis.call('ZCOUNT', key, '-inf', '(' .. number(earliest / unit))
    odd = members - before(latest)
    members = members - odd
  end
  if keep > 0 then due = math.max(members - keep, 0) end
  if window > 0 then due = math.min(due, before(now - window)) end
  if maxAge > 0 then due = math.max(due, before(now - maxAge)) end
end

if step == 'count' then
  return {due, odd, due}
elseif step == 'drop' then
  local count = math.min(due, slice)
  if count > 0 then redis.call('ZREMRANGEBYRANK', key, first, first + count - 1) end
  return {due, odd, count}
elseif step == 'list' then
  local skip = tonumber(ARGV[7])
  local count = math.min(due - skip, slice)
  return {due, odd, count > 0 and redis.call('ZRANGE', key, first + skip, first + skip + count - 1) or {}}
end

-- Drops the named members. The first of them have their keep_while keys in KEYS.
local doomed, alive = {}, 0
for i = 7, #ARGV do
  local rank, owner = due > 0 and redis.call('ZRANK', key, ARGV[i]), KEYS[i - 5]
  if rank and rank >= first and rank < first + due then
    if owner and redis.call('EXISTS', owner) == 1 then alive = alive + 1 else doomed[#doomed + 1] = ARGV[i] end
  end
end
return {#doomed > 0 and redis.call('ZREM', key, unpack(doomed)) or 0, alive}
