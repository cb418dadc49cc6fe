--- From submitting an `exec` job until its process runs, with the default `chroot_env`.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local ROUNDS = 3
local PATIENCE = 15 * duration.MINUTE

local function time_start(agent, name)
  local config = { command = "/bin/sh", args = { "-c", "echo $$ > /alloc/data/" .. name } }
  local group = { Name = "g", Tasks = { { Name = "t", Driver = "exec", Config = config } } }
  local began, allocs = sys.steady(), agent.directory .. "/data/alloc/"
  assert(agent:submit(json.encode({ Job = { ID = name, Type = "batch", TaskGroups = { group } } })))
  while sys.steady() < began + PATIENCE do
    for _, id in ipairs(fs.list(allocs) or {}) do
      -- Only in a PID namespace of its own is it process 1.
      if files.read(("%s%s/alloc/data/%s"):format(allocs, id, name)) == "1\n" then
        return measure.ms_since(began)
      end
    end
    async.sleep(duration.MILLISECOND)
  end
  error(name .. " did not start")
end

return {
  figures = { { key = "ms", label = "Start: one exec task", unit = "ms", target = 10 } },
  run = function(subject)
    local agent <close> = subject:agent("both"):start()
    agent:wait_until_ready()
    return {
      ms = measure.median(ROUNDS, function(round)
        return time_start(agent, "round-" .. round)
      end),
    }
  end,
}
