#!/usr/bin/env drover
-- Builds a job as a Lua table, runs it, and waits until it is healthy: deploy.lua NAME [COUNT]
local name, count = ...

local job, problem = drover.job({
  name,
  update = { max_parallel = 4, min_healthy_time = "100ms" },
  group = {
    "main",
    count = tonumber(count) or 1,
    task = {
      "idle",
      driver = "raw_exec",
      config = { command = "/bin/sh", args = { "-c", "echo ready as ${NOMAD_ALLOC_NAME}; exec sleep 600" } },
      resources = { cpu = 20, memory = 32 },
    },
  },
})
if not job then
  return nil, problem
end

assert(client.Job.Register({ Job = job }))
local version = assert(client.Job.GetJob({ JobID = name })).Version
local deployment = assert(client.Job.LatestDeployment:wait_for({ JobID = name }, function(latest)
  return latest.JobVersion == version and (latest.Status == "successful" or latest.Status == "failed")
end, "2m"))
print(deployment.StatusDescription)
return deployment.Status == "successful"
