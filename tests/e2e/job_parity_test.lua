-- Drover's server beside Nomad's, given the same jobs.
local cases = require("tests.lib.job_cases")
local cluster = require("tests.lib.cluster")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")
local test = require("tests.lib.test")
local variants = require("tests.lib.job_variants")

local function both(start)
  cluster.only_drover("it starts both kinds of agent itself")
  return start({ program = "drover" }), start({ program = "nomad" })
end

local function body(spec)
  return ('{"Diff":true,"Job":%s}'):format(schema.type("JobSpec"):to_json(spec))
end

--- The plan, or nothing if the job is refused.
local function plan(agent, spec, text)
  local response = agent:http("PUT", ("/v1/job/%s/plan"):format(spec.ID), text)
  return response.status == 200 and json.decode(response.body) or nil
end

local function list(value)
  return value ~= json.null and value or {}
end

local function matches(text, patterns)
  return tables.filter(patterns, function(pattern)
    return text:find(pattern)
  end)[1]
end

local function read_back(agent, id)
  local job = agent:get("/v1/job/" .. id)
  job.SubmitTime, job.CreateIndex, job.ModifyIndex, job.JobModifyIndex = nil, nil, nil, nil
  for _, group in ipairs(job.TaskGroups) do
    if group.Scaling ~= json.null then
      group.Scaling.ID, group.Scaling.CreateIndex, group.Scaling.ModifyIndex = nil, nil, nil
    end
  end
  -- It follows from the evaluation, which may not have run yet.
  job.Status = nil
  return job
end

test.case("a job reads back the same, and is parsed the same", function()
  local drover, nomad = both(cluster.server)
  for name in ("service batch system running"):gmatch("%a+") do
    for _, agent in ipairs({ drover, nomad }) do
      agent:put("/v1/jobs", body(variants.load(name)))
    end
    test.equal(read_back(drover, name), read_back(nomad, name), name)
  end
  for name in ("service batch system running mesh gateway licensed"):gmatch("%a+") do
    for _, canonicalize in ipairs({ false, true }) do
      local source = require("util.files").read(("tests/jobs/%s.nomad.hcl"):format(name))
      local request = { JobHCL = source, Canonicalize = canonicalize }
      test.equal(
        drover:put("/v1/jobs/parse", request),
        nomad:put("/v1/jobs/parse", request),
        name .. " " .. tostring(canonicalize)
      )
    end
  end
end)

test.case("the same good and bad jobs are valid", function()
  local drover, nomad = both(cluster.server)
  for _, case in ipairs(cases.list) do
    local text = body(assert(require("jobspec").parse(cases.source(case))))
    for _, agent in ipairs({ drover, nomad }) do
      test.equal(
        agent:put("/v1/validate/job", text).Error ~= "",
        case[3] ~= nil,
        agent.kind .. ": " .. case[2]
      )
    end
  end
end)

--- What a diff says has changed, as a set of lines.
local function changes(node, path, found)
  path = path .. "/" .. (node.Name or "")
  for _, field in ipairs(list(node.Fields)) do
    local line = ("%s.%s %s %s > %s"):format(path, field.Name, field.Type, field.Old, field.New)
    -- Nomad writes a missing duration as "nil".
    found[line] = field.Type ~= "None" and field.Old ~= "nil" and field.New ~= "nil" or nil
  end
  for _, part in ipairs({ "Objects", "TaskGroups", "Tasks" }) do
    for _, inner in ipairs(list(node[part])) do
      changes(inner, path, found)
    end
  end
  return found
end

-- The differences that docs/jobs.md lists.
local OTHER_VERDICT = {
  "Cluster = [^n]",
  "Cores = %-1",
  "CSIPluginConfig.ID = %.%.",
  "CSIPluginConfig.%a+Dir = [o.]",
  "Ports.1.Value = %-1",
  "VolumeMounts.1.Destination = n?u?l?l?$",
  "VolumeMounts.1.Volume = $",
  "^system.*Resources.Networks",
  "^system.*KillTimeout",
  "^system.Type = null",
  "^batch.Periodic = null",
  "^batch.ParameterizedJob = null",
}

test.case(
  "any change to one field gets the same verdict, and its plan shows all that Nomad's does",
  function()
    local drover, nomad = both(cluster.server)
    local faults = {}
    for name in ("service batch system"):gmatch("%a+") do
      local spec = variants.load(name)
      drover:put("/v1/jobs", body(spec))
      nomad:put("/v1/jobs", body(spec))
      variants.each(spec, function(what, _, own)
        if own or matches(what, OTHER_VERDICT) then
          return
        end
        local text = body(spec)
        local ours, theirs = plan(drover, spec, text), plan(nomad, spec, text)
        if ours and theirs then
          local shown = changes(ours.Diff, "", {})
          for line in pairs(changes(theirs.Diff, "", {})) do
            faults[#faults + 1] = not shown[line] and ("%s lacks %s"):format(what, line) or nil
          end
        elseif ours or theirs then
          faults[#faults + 1] = ("%s is refused only by %s"):format(what, ours and "Nomad" or "drover")
        end
      end)
    end
    test.equal(table.concat(faults, "\n"), "")
  end
)

-- Drover replaces allocations for these, and Nomad keeps them.
local OTHER_EFFECT = { "Consul = {}", "DynamicPorts.1.Value", "DynamicPorts.1.IgnoreCollision" }

test.case("any change to one field replaces the same allocations", function()
  local drover, nomad = both(cluster.dev)
  local spec, faults = variants.load("running"), {}
  for _, agent in ipairs({ drover, nomad }) do
    agent:wait_eval(agent:put("/v1/jobs", body(spec)).EvalID)
    agent:wait_allocs("running", "running")
  end
  variants.each(spec, function(what, _, own)
    local text = body(spec)
    local ours, theirs = plan(drover, spec, text), plan(nomad, spec, text)
    if ours and theirs and not own and not matches(what, OTHER_EFFECT) then
      local function replaced(planned)
        return (list(planned.Annotations.DesiredTGUpdates).app or {}).DestructiveUpdate or 0
      end
      faults[#faults + 1] = test.difference(replaced(ours), replaced(theirs), what)
    end
  end)
  test.equal(table.concat(faults, "\n"), "")
end)

return test.run()
