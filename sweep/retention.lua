-- What the retention scripts share. Times are milliseconds by the server's clock,
-- and a setting of 0 is unset.
local key, step, slice = KEYS[1], ARGV[1], tonumber(ARGV[2])
local maxAge, window, keep = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local now = 0
if maxAge > 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end
-- A time before 2001, or a thousand times as late, is in another unit or is no time at all.
local earliest = 978307200000
local latest = earliest * 1000
local function number(n) return string.format('%.0f', n) end
