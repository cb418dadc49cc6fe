-- Jobs in the web interface, in a real browser.
local cluster = require("tests.lib.cluster")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")
local web = require("tests.lib.web")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local function shop(release)
  local update = block("update", "canary = 1", "max_parallel = 2", 'min_healthy_time = "10ms"')
  local service = block("service", 'name = "till"', 'provider = "nomad"', 'port = "http"')
  local env = block("env", ('RELEASE = "%s"'):format(release))
  return job(
    "shop",
    group("web", "count = 2", update, block("network", 'port "http" {}'), service, task("t", nil, env))
  )
end

--- Waits until the allocations that run are these many, and all of this version.
local function wait_running(agent, count, version)
  test.wait_for(("%d allocations of version %d"):format(count, version), function()
    local running = agent:allocs("shop", "running")
    return #running == count
      and #tables.filter(running, function(alloc)
          return alloc.JobVersion == version
        end)
        == count
  end)
end

local function submit_and_promote(page, agent)
  page:visit("/ui/jobs")
  page:wait_text("No jobs yet")
  page:click("Run a job")
  page:tolerate("/v1/jobs/parse")
  page:fill("Job definition", 'job "shop" {\n  grup "web" {}\n}')
  page:click("Plan")
  page:wait_text("grup", "[role=alert]")
  page:fill("Job definition", shop("one"))
  page:click("Plan")
  page:wait_text("2 to create")
  test.equal(agent:get("/v1/jobs"), {})
  page:click("Run")
  page:wait_text("2 running")
  test.wait_for("the first deployment", function()
    return agent:get("/v1/job/shop/deployment").Status == "successful"
  end)

  page:click("Edit")
  page:wait("the source", "return document.querySelector('textarea')?.value === args[0]", shop("one"))
  page:fill("Job definition", shop("two"))
  page:click("Plan")
  page:wait_text('Env[RELEASE]: "one" → "two"')
  page:click("Run")
  page:wait_text("needs promotion")
  page:wait_text("1 of 2 healthy")
  page:click("Pause")
  page:wait_text("paused", ".card h2")
  test.equal(agent:get("/v1/job/shop/deployment").Status, "paused")
  page:click("Resume")
  page:wait_text("needs promotion", ".card h2")
  page:click("Promote")
  page:wait_text("Promote version 1 of shop?")
  test.equal(agent:get("/v1/job/shop/deployment").TaskGroups.web.Promoted, false)
  page:click("Promote")
  wait_running(agent, 2, 1)
  page:click("Deployments")
  page:wait_text("successful", "tbody tr")
  page:click("Services")
  page:wait_text("127.0.0.1:")
  test.wait_for("a page of one instance", function()
    local first = agent:http("GET", "/v1/job/shop/services?per_page=1").headers["x-nomad-nexttoken"]
    return agent:get("/v1/job/shop/services?per_page=1&next_token=" .. first)[1].AllocID == first
  end)
end

local function revert_scale_and_stop(page, agent)
  page:click("Versions")
  page:wait_text('"one" → "two"')
  page:click("Revert to this")
  page:click("Revert")
  page:wait_text("Deployment of version 2")
  page:click("Fail")
  page:click("Fail it")
  page:wait_text("failed", ".card h2")
  page:click("Scale")
  page:fill("Count", "3")
  page:press("Enter")
  page:wait_text("v3", ".facts")
  test.equal(agent:get("/v1/job/shop").TaskGroups[1].Count, 3)

  page:click("Stop")
  page:wait_text("Stop shop?")
  page:press("Escape")
  page:wait("the dialog to close", "return !document.querySelector('dialog')")
  test.equal(agent:get("/v1/job/shop").Stop, false)
  page:click("Stop")
  page:click("Stop the job")
  agent:wait_allocs("shop", "running", 0)
  page:click("Start")
  wait_running(agent, 3, 5)
  page:click("Definition")
  page:wait_text('RELEASE = "one"')
end

--- With no other node for its three copies, the drain cannot end by itself.
local function stop_drain(page, agent)
  page:follow("/ui/clients/" .. agent.node_id)
  page:click("Drain")
  page:click("Drain")
  page:click("Stop drain")
  page:click("Stop drain")
  test.equal(page:refusal("Mark ineligible"), "")
  test.equal(agent:get("/v1/node/" .. agent.node_id).Drain, false)
end

local function purge_without_source(page, agent)
  agent:put("/v1/jobs", servers.idle_job("bare"))
  test.equal(agent:http("GET", "/v1/job/bare/submission?version=0").status, 404)
  page:follow("/ui/jobs/bare@default/definition")
  page:wait_text('"ID": "bare"')
  page:click("Stop")
  page:click("Stop the job")
  page:click("Purge")
  page:click("Purge")
  page:wait_text("Jobs", "h1")
  test.equal(agent:http("GET", "/v1/job/bare").status, 404)
end

local function launch(page, agent)
  local parameters = block("parameterized", 'meta_required = ["size"]', 'payload = "required"')
  agent:run(job("resize", 'type = "batch"', parameters, group("g", task("t", "true"))))
  page:visit("/ui/jobs/resize")
  page:click("Dispatch")
  page:fill("size", "large")
  page:fill("Payload", "é")
  page:click("Dispatch")
  page:wait_text("size = large")
  local child = agent:get("/v1/job/" .. page:text("h1"))
  test.equal({ child.ParentID, child.Payload }, { "resize", "w6k=" })

  agent:run(
    job(
      "yearly",
      'type = "batch"',
      block("periodic", 'crons = ["0 0 29 2 *"]'),
      group("g", task("t", "true"))
    )
  )
  page:visit("/ui/jobs/yearly@default")
  page:click("Launch now")
  page:wait_text("yearly/periodic-")
end

local function explain(page, agent)
  agent:run(job("probe", 'type = "system"', 'datacenters = ["x", "d*"]', group("g", task("t"))))
  page:visit("/ui/jobs/probe@default/clients")
  page:wait_text(agent.name, "tbody tr")
  page:wait_text("running", "tbody tr")
  test.equal(agent:get("/v1/browse/nodes?datacenter=x,e*") or {}, {})

  local evaluation = agent:run(job("huge", group("g", task("t", nil, block("resources", "memory = 99999")))))
  for _, path in ipairs({ "/ui/", "/ui/jobs/huge", "/ui/evaluations?currentEval=" .. evaluation }) do
    page:visit(path)
    page:wait_text("memory")
  end
end

local function show_markup(page, agent)
  local text = ('"%s"'):format(web.MARKUP)
  local links = block("link", 'label = "run"', 'url = "javascript:window.ran=1"')
  local ui = block("ui", 'description = "[go](javascript:ran=1) **' .. web.MARKUP .. '**"', links)
  agent:run(job(web.MARKUP, block("meta", "note = " .. text), ui, group("g", task("t"))))
  local function check()
    page:wait_text(web.MARKUP, "main")
    assert(
      not page:eval(
        "return window.ran || document.querySelector('main :is(img, b, [href^=javascript])') !== null"
      )
    )
  end
  page:visit("/ui/")
  check()
  page:click("Jobs")
  page:fill("Search jobs", "BOLD")
  page:wait("one row", "return document.querySelectorAll('tbody tr').length === 1")
  check()
  page:click(web.MARKUP)
  page:wait_text("note = " .. web.MARKUP)
  check()
  page:click("Definition")
  page:wait_text("note = " .. text)
  check()
end

test.case(
  "a job is submitted, followed, promoted, reverted, scaled and stopped; markup stays text",
  function()
    local page, agent = web.open()
    submit_and_promote(page, agent)
    revert_scale_and_stop(page, agent)
    stop_drain(page, agent)
    purge_without_source(page, agent)
    launch(page, agent)
    explain(page, agent)
    show_markup(page, agent)
  end,
  240
)

return test.run()
