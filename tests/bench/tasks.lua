--- Jobs whose tasks show that they run by making a file, which the harness hears of at once.
local changes = require("client.files.changes")
local duration = require("util.duration")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local sys = require("core.sys")

local tasks = {}

local Job = {}
Job.__index = Job

--- A service job's tasks then sleep, and a batch job's end.
function tasks.job(agent, name, kind, count)
  local marks = ("%s/marks-%s"):format(agent.directory, name)
  assert(fs.mkdir(marks))
  local script = ("echo $$ > %s/$NOMAD_ALLOC_ID%s"):format(
    marks,
    kind == "service" and "; exec sleep 3600" or ""
  )
  local task = {
    Name = "t",
    Driver = "raw_exec",
    Config = { command = "/bin/sh", args = { "-c", script } },
    Resources = { CPU = 20, MemoryMB = 32 },
  }
  local group = { Name = "g", Count = count, EphemeralDisk = { SizeMB = 150 }, Tasks = { task } }
  local body = json.encode({ Job = { ID = name, Type = kind, TaskGroups = { group } } })
  return setmetatable(
    { agent = agent, name = name, kind = kind, count = count, marks = marks, body = body },
    Job
  )
end

function Job:wait_until_started()
  local directory <close> = assert(file.open(self.marks, "directory"))
  local watcher <close> = changes.watch(directory)
  local deadline = sys.steady() + 2 * duration.MINUTE
  while #assert(fs.list(self.marks)) < self.count do
    assert(sys.steady() < deadline, "the tasks of " .. self.name .. " did not start")
    watcher:wait(duration.SECOND)
  end
end

--- Each mark must be that of an allocation of the job, which the agent reports as it should.
function Job:verify()
  local wanted = self.kind == "service" and "running" or "complete"
  local allocs = self.agent:poll(("%s was %s"):format(self.name, wanted), function()
    local listed = assert(self.agent.client.Job.Allocations({ JobID = self.name }))
    for _, alloc in ipairs(listed) do
      if alloc.ClientStatus ~= wanted then
        return nil, alloc.ClientStatus
      end
    end
    return listed
  end)
  assert(#allocs == self.count and #assert(fs.list(self.marks)) == self.count, "wrong number of allocations")
  for _, alloc in ipairs(allocs) do
    self.agent:poll("a task wrote its mark", function()
      local pid = assert(files.read(self.marks .. "/" .. alloc.ID)):match("%d+")
      return pid and (self.kind ~= "service" or files.read("/proc/" .. pid .. "/comm") == "sleep\n")
    end)
  end
end

return tasks
