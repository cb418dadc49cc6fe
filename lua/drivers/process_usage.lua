--- Measures a tree of processes from /proc. Nothing is read until someone asks.
local duration = require("util.duration")
local exec = require("core.exec")
local files = require("util.files")
local fs = require("core.fs")
local sys = require("core.sys")

local process_usage = {}

local TICK = duration.SECOND // 100
local SHELF_LIFE = 50 * duration.MILLISECOND
local STAT = ".*%) %a (%d+) " .. ("%S+ "):rep(9) .. "(%d+) (%d+) (%d+) (%d+) " .. ("%S+ "):rep(6) .. "(%d+)"

--- One scan serves all the tasks of a request. The collector may drop it.
local latest = setmetatable({}, { __mode = "v" })

---@return { time: integer, processes: table<integer, table>, children: table<integer, integer[]> }
local function scan()
  local found = latest[1]
  if found and sys.steady() - found.time < SHELF_LIFE then
    return found
  end
  found = { processes = {}, children = {} }
  for _, name in ipairs(fs.list("/proc") or {}) do
    local pid = math.tointeger(name)
    local fields = { (pid and files.read("/proc/" .. name .. "/stat") or ""):match(STAT) }
    local parent = math.tointeger(fields[1])
    if pid and parent then
      found.processes[pid] = fields
      found.children[parent] = found.children[parent] or {}
      table.insert(found.children[parent], pid)
    end
  end
  found.time = sys.steady()
  latest[1] = found
  return found
end

--- What the descendants of `root` use, and the CPU time of those that have been reaped.
---@param root integer
---@return drivers.Usage
function process_usage.below(root)
  local found = scan()
  local usage = { time = found.time, user = 0, system = 0, rss = 0 }
  local waiting, seen = { root }, {}
  while #waiting > 0 do
    local pid = table.remove(waiting)
    local fields = not seen[pid] and found.processes[pid]
    if fields then
      seen[pid] = true
      local _, user, system, reaped_user, reaped_system, pages = table.unpack(fields)
      local own = pid == root and 0 or 1
      usage.user = usage.user + (own * user + reaped_user) * TICK
      usage.system = usage.system + (own * system + reaped_system) * TICK
      usage.rss = usage.rss + own * pages * exec.page_size
      local children = found.children[pid] or {}
      table.move(children, 1, #children, #waiting + 1, waiting)
    end
  end
  return usage
end

return process_usage
