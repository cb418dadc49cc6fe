#!/usr/bin/env drover
-- Runs a command in every running allocation of a job, eight at a time: everywhere.lua JOB TASK COMMAND...
local job, task = ...
local command = { select(3, ...) }

local running = {}
for alloc in client.Job.Allocations:each({ JobID = job }) do
  if alloc.ClientStatus == "running" then
    running[#running + 1] = alloc
  end
end

local outputs, problems = drover.parallel(running, function(alloc)
  local session <close> = assert(client.Allocations.Exec({ AllocID = alloc.ID, Task = task, Cmd = command }))
  local output = ""
  session:write(nil)
  local code = assert(session:wait(function(bytes)
    output = output .. bytes
  end))
  return code == 0 and output or nil, ("exit code %d"):format(code)
end, { limit = 8 })

for position, alloc in ipairs(running) do
  io.write(alloc.Name, ": ", outputs[position] or assert(problems)[position] .. "\n")
end
return problems == nil
