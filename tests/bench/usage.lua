--- What an agent's own process uses, read cheaply enough to be sampled while it works.
local files = require("util.files")
local fs = require("core.fs")

local usage = {}

local function proc(agent, name)
  return ("/proc/%d/%s"):format(agent.child.pid, name)
end

--- Microseconds of processor time, without the thread that writes a snapshot now and then: that costs
--- the same for each byte that is written, but falls on whichever operation is under way.
function usage.cpu(agent)
  local sum = 0
  for _, thread in ipairs(assert(fs.list(proc(agent, "task")))) do
    local directory = proc(agent, "task/" .. thread)
    if files.read(directory .. "/comm") ~= "snapshot\n" then
      sum = sum + tonumber((files.read(directory .. "/schedstat") or "0"):match("%d+"))
    end
  end
  return sum / 1000
end

--- MiB of anonymous memory.
function usage.anonymous(agent)
  return tonumber(assert(files.read(proc(agent, "status"))):match("RssAnon:%s*(%d+)")) / 1024
end

function usage.descriptors(agent)
  return #assert(fs.list(proc(agent, "fd")))
end

--- MiB of the files in its data directory, leaving out what is named `except`.
function usage.disk(agent, except)
  local command = { "du", "-sk", agent.directory .. "/data", except and "--exclude=" .. except }
  local result = require("process").run(command)
  return tonumber(result.stdout:match("%d+")) / 1024
end

return usage
