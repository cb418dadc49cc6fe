#!/usr/bin/env drover
-- Prints each change of a job's version or status, until the job is dead: follow.lua JOB
local last
for job in client.Job.GetJob:watch({ JobID = ... }) do
  local line = job and ("version %d is %s"):format(job.Version, job.Status) or "no such job"
  if line ~= last then
    print(line)
    io.stdout:flush()
  end
  if job and job.Status == "dead" then
    return
  end
  last = line
end
