--- The names of snapshots that are taken again and again into one directory, and which of them to keep.
local duration = require("util.duration")
local fs = require("core.fs")

local retention = {}

--- Names sort by their times.
---@param prefix string
---@param now integer
---@return string
function retention.file_name(prefix, now)
  local date = os.date("!%Y%m%dT%H%M%S", now // duration.SECOND)
  return ("%s-%s.%03dZ.snap"):format(prefix, date, now // duration.MILLISECOND % 1000)
end

--- Removes unfinished snapshots, and the oldest beyond `Retain`. No file of another name is touched.
---@param directory string
---@param rule { Prefix: string, Retain: integer }
---@param newest string is kept, whatever the clock said of the others
---@return string? problem
function retention.prune(directory, rule, newest)
  local own = "^" .. rule.Prefix:gsub("%p", "%%%0") .. "%-%d+T%d+%.%d+Z%.snap"
  local names, kept, problem = fs.list(directory) or {}, 1, nil
  table.sort(names)
  for position = #names, 1, -1 do
    local name = names[position]
    local whole = name ~= newest and name:find(own .. "$")
    kept = kept + (whole and 1 or 0)
    if whole and rule.Retain > 0 and kept > rule.Retain or name:find(own .. "%.tmp$") then
      problem = select(2, os.remove(directory .. "/" .. name)) or problem
    end
  end
  return problem
end

return retention
