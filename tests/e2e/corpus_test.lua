-- Real job files, given to drover's server and to Nomad's. Neither has a client, so nothing runs.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local mesh = require("tests.lib.mesh")
local tables = require("util.tables")
local test = require("tests.lib.test")

--- Returns the job as it is stored, and purges it.
local function register(agent, job)
  local text, path = json.encode({ Job = job }), "/v1/job/" .. job.ID
  local response = agent:http("PUT", "/v1/jobs", text)
  if response.status ~= 200 then
    return { refused = true }, response.body
  end
  local stored = agent:get(path)
  -- Nomad makes a new version of some unchanged jobs.
  if agent.kind == "drover" then
    agent:put("/v1/jobs", text)
    test.equal(agent:get(path).Version, 0, "the version of an unchanged " .. job.ID)
  end
  agent:api("DELETE", path .. "?purge=true")
  stored.SubmitTime, stored.CreateIndex, stored.ModifyIndex, stored.JobModifyIndex = nil, nil, nil, nil
  stored.Status = nil
  for _, group in ipairs(stored.TaskGroups) do
    local policies = { group.Scaling ~= json.null and group.Scaling or nil }
    for _, task in ipairs(group.Tasks) do
      tables.extend(policies, task.ScalingPolicies ~= json.null and task.ScalingPolicies or nil)
    end
    for _, policy in ipairs(policies) do
      policy.ID, policy.CreateIndex, policy.ModifyIndex = nil, nil, nil
    end
  end
  return mesh.comparable(stored)
end

test.case("every job in the corpus gets the same verdict, and reads back the same", function()
  cluster.only_drover("it starts both kinds of agent itself")
  local folder = test.need("shared") .. "/corpus/jobs/"
  -- Nomad can crash when a job is purged while it is being scheduled.
  local config = "server { num_schedulers = 0 }\n"
    .. require("tests.lib.vault").config({ address = "http://127.0.0.1:8200" })
  mesh.stand_in()
  local drover = cluster.server({ program = "drover", config = config })
  local nomad = cluster.server({ program = "nomad", config = config })
  local faults, compared = {}, 0
  for name in tables.sorted(tables.set(fs.list(folder))) do
    local text = name:find("%.json$") and files.read(folder .. name)
    if text then
      local job = json.decode(text).Job
      job.Region, job.Namespace, job.NodePool = json.null, json.null, json.null
      local ours, our_problem = register(drover, job)
      local theirs, their_problem = register(nomad, job)
      if ours.refused ~= theirs.refused then
        faults[#faults + 1] = ("%s: drover says %s, Nomad %s"):format(name, our_problem, their_problem)
      else
        faults[#faults + 1] = test.difference(ours, theirs, name)
      end
      compared = compared + (ours.refused and 0 or 1)
    end
  end
  test.equal(table.concat(faults, "\n"), "")
  assert(compared >= 118, "only " .. compared .. " jobs were compared")
end)

test.case("every job that drover stores can be planned, scheduled and shown", function()
  cluster.only_drover("Nomad would dial Consul")
  mesh.stand_in()
  local server, paths = cluster.server(), { "tests/jobs/gateway.nomad.hcl", "tests/jobs/mesh.nomad.hcl" }
  local folder = test.need("shared") .. "/corpus/jobs/"
  for _, name in ipairs(fs.list(folder)) do
    paths[#paths + 1] = name:find("%.hcl$") and folder .. name or nil
  end
  local stored = 0
  for _, path in ipairs(paths) do
    local job = server:put("/v1/jobs/parse", { JobHCL = files.read(path) })
    job.Region, job.Namespace, job.NodePool = json.null, json.null, json.null
    if server:put("/v1/validate/job", { Job = job }).Error == "" then
      local target = "/v1/job/" .. job.ID
      server:put(target .. "/plan", { Job = job, Diff = true })
      local eval = server:put("/v1/jobs", { Job = job }).EvalID
      test.equal(eval == "" and "complete" or server:wait_eval(eval).Status, "complete", path)
      for part in ("summary scale versions"):gmatch("%a+") do
        server:get(target .. "/" .. part)
      end
      server:api("DELETE", target .. "?purge=true")
      stored = stored + 1
    end
  end
  assert(stored >= 140, "only " .. stored .. " jobs were stored")
end)

return test.run()
