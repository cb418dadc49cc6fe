--- One run's cgroups. They are described by plain data, which is kept in the run's record.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local ranges = require("util.ranges")
local sys = require("core.sys")
local tables = require("util.tables")
local tree = require("drivers.cgroups.tree")
local logger = require("log").named("client.cgroups")

local group = {}

local TICK = duration.SECOND // 100

---@class cgroups.Group
---@field own table<string, string> the directories that are its alone: by controller, or `unified`
---@field joins string[] the files through which a process joins
---@field pool cgroups.Pool? if it has cores of its own

--- Where cores are divided: `share` has those of `cores` that no child of `reserve` has.
---@class cgroups.Pool
---@field directory string
---@field cores string

---@param pool cgroups.Pool
---@return true?, string?
function group.divide_cores(pool)
  local taken = {}
  for _, child in ipairs(tree.children(pool.directory .. "/reserve")) do
    tables.extend(taken, ranges.parse((files.read(child .. "/cpuset.cpus") or ""):match("%S*")))
  end
  local free = tables.filter(ranges.expand(ranges.parse(pool.cores) or {}), function(core)
    return not ranges.contain(taken, core)
  end)
  return fs.write(pool.directory .. "/share/cpuset.cpus", free[1] and ranges.format(free) or pool.cores)
end

--- Version 2 protects a cgroup's memory only as far as each ancestor's is protected. So the two levels above a
--- task are given the sum of their children; any more would be spread over tasks that reserve nothing.
---@param directory string a task's, which need not exist any more
function group.pass_up_protection(directory)
  for _ = 1, 2 do
    directory = files.directory_of(directory)
    local sum = 0
    for _, child in ipairs(tree.children(directory)) do
      sum = sum + (tree.number(child .. "/memory.low") or 0)
    end
    local ok, problem = fs.write(directory .. "/memory.low", tostring(sum))
    if not ok then
      logger:warn("cannot protect the memory that tasks reserve", "error", problem)
    end
  end
end

--- Whether the kernel has killed one of its processes for want of memory.
---@param self cgroups.Group
---@return boolean
function group.ran_out_of_memory(self)
  local own = self.own
  local path = own.unified and own.unified .. "/memory.events" or own.memory .. "/memory.oom_control"
  return (tree.number(path, "oom_kill") or 0) > 0
end

---@param own table<string, string>
---@return drivers.Usage
local function usage_v1(own)
  local memory, cpu = own.memory .. "/memory.", (own.cpuacct or "") .. "/cpuacct.stat"
  return {
    time = sys.steady(),
    user = (tree.number(cpu, "user") or 0) * TICK,
    system = (tree.number(cpu, "system") or 0) * TICK,
    rss = tree.number(memory .. "stat", "total_rss") or 0,
    cache = tree.number(memory .. "stat", "total_cache"),
    swap = tree.number(memory .. "stat", "total_swap"),
    usage = tree.number(memory .. "usage_in_bytes"),
    max_usage = tree.number(memory .. "max_usage_in_bytes"),
  }
end

---@param directory string
---@return drivers.Usage
local function usage_v2(directory)
  local memory, cpu = directory .. "/memory.", directory .. "/cpu.stat"
  return {
    time = sys.steady(),
    user = (tree.number(cpu, "user_usec") or 0) * 1000,
    system = (tree.number(cpu, "system_usec") or 0) * 1000,
    rss = tree.number(memory .. "stat", "anon") or 0,
    cache = tree.number(memory .. "stat", "file"),
    swap = tree.number(memory .. "swap.current"),
    usage = tree.number(memory .. "current"),
    max_usage = tree.number(memory .. "peak"),
  }
end

--- Nothing if it does not count CPU time.
---@param self cgroups.Group
---@return drivers.Usage?
function group.usage(self)
  return self.own.unified and usage_v2(self.own.unified) or self.own.cpuacct and usage_v1(self.own) or nil
end

--- Kills whatever is still in it, such as a command of `alloc exec`.
---@param self cgroups.Group
function group.remove(self)
  local protected = self.own.unified and (tree.number(self.own.unified .. "/memory.low") or 0) > 0
  for _, directory in pairs(self.own) do
    local pause = duration.MILLISECOND
    while not tree.remove(directory, true) do
      if pause > 5 * duration.SECOND then
        logger:warn("cannot remove a cgroup", "path", directory)
        break
      end
      async.sleep(pause)
      pause = pause * 3 // 2
    end
  end
  if protected then
    group.pass_up_protection(self.own.unified)
  end
  if self.pool then
    group.divide_cores(self.pool)
  end
end

return group
