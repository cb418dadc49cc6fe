--- Time and memory.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local sys = require("core.sys")
local tables = require("util.tables")

local measure = {}

--- How long an agent is left alone before it counts as idle.
local SETTLING = 3 * duration.SECOND

function measure.ms_since(moment)
  return (sys.steady() - moment) / duration.MILLISECOND
end

--- Calls `sample(round)` that many times.
function measure.median(rounds, sample)
  local values = {}
  for round = 1, rounds do
    values[round] = sample(round)
  end
  table.sort(values)
  return (values[(rounds + 1) // 2] + values[rounds // 2 + 1]) / 2
end

--- A process and all its descendants.
function measure.family(root)
  local children = {}
  for _, name in ipairs(assert(fs.list("/proc"))) do
    local pid = math.tointeger(name)
    local parent = pid
      and math.tointeger((files.read("/proc/" .. name .. "/stat") or ""):match(".*%) %a (%d+)"))
    if parent then
      children[parent] = tables.extend(children[parent] or {}, { pid })
    end
  end
  local family = { root }
  for _, pid in ipairs(family) do
    tables.extend(family, children[pid])
  end
  return family
end

--- The MiB that an agent and its helpers hold, leaving out the tasks, which all run `sleep`.
function measure.memory(agent)
  local sum = { pss = 0, rss = 0, anonymous = 0 }
  for _, pid in ipairs(measure.family(agent.child.pid)) do
    if files.read(("/proc/%d/comm"):format(pid)) ~= "sleep\n" then
      for name, kib in (files.read(("/proc/%d/smaps_rollup"):format(pid)) or ""):gmatch("\n(%a+):%s*(%d+)") do
        sum[name:lower()] = sum[name:lower()] and sum[name:lower()] + tonumber(kib) / 1024
      end
    end
  end
  assert(sum.pss > 0, "the agent has ended")
  return sum
end

function measure.idle_memory(agent)
  async.sleep(SETTLING)
  return measure.memory(agent)
end

--- Seconds of processor time that an agent has used.
function measure.cpu(agent)
  local stat = assert(files.read(("/proc/%d/stat"):format(agent.child.pid)))
  local user, system = stat:match(".*%) " .. ("%S+ "):rep(11) .. "(%d+) (%d+)")
  return (user + system) / 100
end

--- Runs `work(number)` for each number up to `count`, with `width` at a time.
function measure.in_parallel(width, count, work)
  local taken, workers = 0, {}
  for worker = 1, width do
    workers[worker] = function()
      while taken < count do
        taken = taken + 1
        work(taken)
      end
    end
  end
  async.all(workers)
end

return measure
