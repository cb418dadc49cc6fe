-- Version tags, scaling policies and recommendations.
local cluster = require("tests.lib.cluster")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local NO_DEPLOYMENT = block("update", "max_parallel = 0")

local function says(agent, args, text, code)
  local result = agent:cli(args, { code = code })
  test.contains(result.stdout .. result.stderr, text)
end

test.case("a tagged version outlives the others, and keeps its job", function()
  local agent = cluster.server({ config = block("server", "job_tracked_versions = 2") })
  local function run(number)
    agent:run(job("web", block("meta", "n = " .. number), group("g", NO_DEPLOYMENT, task("t"))))
  end
  run(0)
  says(
    agent,
    { "job", "tag", "apply", "-name", "the first", "-description", "Good", "web" },
    "version 0 tagged"
  )
  for number = 1, 4 do
    run(number)
  end
  says(agent, { "job", "tag", "apply", "-name", "the first", "web" }, "already exists", 1)
  says(agent, { "job", "tag", "apply", "-name", "x", "-version", "1", "web" }, "version 1 not found", 1)
  agent:cli({ "job", "stop", "web" })
  agent:cli({ "system", "gc" })
  test.equal(
    tables.map(agent:get("/v1/job/web/versions").Versions, function(each)
      return each.Version
    end),
    { 5, 4, 0 }
  )
  says(agent, { "job", "history", "web" }, "Tag Description = Good")
  says(agent, { "job", "history", "-p", "-diff-tag", "the first", "web" }, 'Meta[n]: "0" => "4"')
  agent:cli({ "job", "revert", "-detach", "web", "the first" })
  local current = agent:get("/v1/job/web")
  test.equal({ current.Version, current.Meta.n, current.VersionTag }, { 6, "0", json.null })

  says(agent, { "job", "tag", "unset", "-name", "the first", "web" }, "removed")
  says(agent, { "job", "tag", "unset", "-name", "the first", "web" }, "not found", 1)
  agent:cli({ "job", "stop", "web" })
  test.wait_for("the job to be collected", function()
    agent:cli({ "system", "gc" })
    return agent:http("GET", "/v1/job/web").status == 404
  end)
end)

local function scalable(name, most, ...)
  local scaling = most and block("scaling", "min = 1", "max = " .. most, block("policy", 'cooldown = "1m"'))
    or ""
  return job(name, group("g", NO_DEPLOYMENT, scaling, task("t", nil, ...)))
end

test.case("a scaling policy follows its job", function()
  local agent = cluster.server()
  agent:run(scalable("web", 3))
  agent:run(scalable("web-api", 3))
  local listed = agent:get("/v1/scaling/policies?job=web")
  local id = listed[1].ID
  test.equal({ #listed, agent:get("/v1/job/web").TaskGroups[1].Scaling.ID }, { 1, id })
  says(
    agent,
    { "scaling", "policy", "list" },
    id:sub(1, 8) .. "  true     horizontal  Namespace:default,Job:web,Group:g"
  )
  says(agent, { "scaling", "policy", "list", "-type", "vertical" }, "No policies found")
  says(agent, { "scaling", "policy", "info", id:sub(1, 8) }, '"cooldown": "1m"')
  if cluster.subject == "drover" then -- Nomad makes a version each time
    agent:run(scalable("web", 3))
    test.equal(agent:get("/v1/job/web").Version, 0, "an unchanged job")
  end

  says(agent, { "job", "scaling-events", "web" }, "No events found")
  agent:cli({ "job", "scale", "-detach", "web", "2" })
  says(agent, { "job", "scaling-events", "web" }, "g           2      1")
  test.equal(agent:get("/v1/scaling/policy/" .. id).ModifyIndex, listed[1].ModifyIndex)
  agent:run(scalable("web", 5))
  test.equal(agent:get("/v1/scaling/policy/" .. id).Max, 5)
  agent:cli({ "job", "stop", "-detach", "web" })
  test.equal(agent:get("/v1/scaling/policy/" .. id).Enabled, false)
  agent:cli({ "job", "start", "-detach", "web" })
  test.equal(agent:get("/v1/scaling/policy/" .. id).Enabled, true)
  agent:run(scalable("web"))
  agent:cli({ "job", "stop", "-purge", "-detach", "web-api" })
  test.equal(#agent:get("/v1/scaling/policies"), 0)
end)

test.case("recommendations are applied, dismissed, and kept true", function()
  cluster.only_drover("Nomad sells this separately")
  local agent = cluster.server()
  local function sized(cpu)
    local resources = block("resources", "cpu = " .. cpu, "memory = 64", "memory_max = 128")
    return scalable("web", nil, resources, block('scaling "cpu"', "min = 1", "max = 900"))
  end
  local function propose(fields)
    local usual = { JobID = "web", Group = "g", Task = "t", Resource = "CPU", Value = 57 }
    local response = agent:http("POST", "/v1/recommendation", tables.merge(usual, fields))
    return response.status == 200 and json.decode(response.body) or response.status
  end
  local function left()
    return #agent:get("/v1/recommendations?job=web&group=g")
  end
  agent:run(sized(100))
  says(
    agent,
    { "scaling", "policy", "list", "-type", "vertical" },
    "vertical_cpu  Namespace:default,Job:web,Group:g,Task:t"
  )
  for _, wrong in ipairs({
    { Task = "x" },
    { Resource = "Disk" },
    { Value = 0 },
    { Resource = "MemoryMB", Value = 9 },
  }) do
    test.equal(propose(wrong), 400)
  end
  test.equal({ propose({ JobID = "x" }), propose({ ID = "unknown" }) }, { 404, 404 })

  local cpu = propose({ Value = 50 })
  test.equal(propose({ Stats = { max = 5.891 }, Meta = { window = 3 } }).ID, cpu.ID, "one for each resource")
  propose({ Resource = "MemoryMB", EnforceVersion = true })
  says(agent, { "recommendation", "list" }, cpu.ID .. "  web  g      t     CPU       57")
  agent:run(sized(200))
  test.equal(left(), 1, "after a new version")
  says(
    agent,
    { "recommendation", "info", cpu.ID },
    "Current    = 200\n\nStats\nmax\n5.89\n\nMeta\nwindow = 3"
  )

  local memory = propose({ Resource = "MemoryMB", Value = 999 })
  local refusal = agent:cli(
    { "recommendation", "apply", cpu.ID, memory.ID },
    { code = 1, program = cluster.DROVER }
  )
  test.contains(refusal.stdout, "memory_max")
  test.equal(left(), 2, "after a refusal")
  propose({ Resource = "MemoryMB", Value = 100 })
  agent:cli({ "recommendation", "apply", "-detach", cpu.ID, memory.ID })
  local web = agent:get("/v1/job/web")
  local resources = web.TaskGroups[1].Tasks[1].Resources
  test.equal({ web.Version, resources.CPU, resources.MemoryMB, left() }, { 2, 57, 100, 0 })

  says(agent, { "recommendation", "dismiss", propose({ Value = 1 }).ID }, "Successfully dismissed")
  test.equal(left(), 0, "after a dismissal")
  propose({ Value = 1 })
  agent:run(job("web", group("g", task("other"))))
  test.equal(left(), 0, "without its task")
  propose({ Task = "other" })
  agent:cli({ "job", "stop", "-purge", "-detach", "web" })
  test.equal(left(), 0, "without its job")
end)

return test.run()
