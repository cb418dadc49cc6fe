--- Each page of the web interface, in a real browser, on a cluster of 10,000 nodes and 100,000 allocations.
local async = require("async")
local copies = require("tests.bench.copies")
local json = require("json")
local measure = require("tests.bench.measure")
local test = require("tests.lib.test")

local NODES, JOBS, COPIES = 10000, 900, 100

--- Each is an address, a CSS selector for what shows that its data has come, and perhaps its own figure.
--- A word in capitals stands for an ID.
local PAGES = {
  { "/", ".feed > a", "overview" },
  { "/jobs", "tbody tr", "jobs" },
  { "/jobs?search=everywhere", "tbody tr" },
  { "/jobs/run", "textarea" },
  { "/jobs/job-1@default", "tbody tr" },
  { "/jobs/job-1@default/g", "tbody tr" },
  { "/jobs/job-1@default/allocations", "tbody tr" },
  { "/jobs/job-1@default/definition", "pre" },
  { "/jobs/job-1@default/versions", ".card" },
  { "/jobs/job-1@default/deployments", ".card" },
  { "/jobs/job-1@default/evaluations", "tbody tr" },
  { "/jobs/job-1@default/services", ".card" },
  { "/jobs/job-1@default/why", ".card" },
  { "/jobs/job-1@default/moves", ":is(.card, .empty)" },
  { "/jobs/job-1@default/restarts", ":is(.card, .empty)" },
  { "/jobs/everywhere@default", ".card", "system" },
  { "/jobs/everywhere@default/clients", ".card" },
  { "/jobs/everywhere@default/allocations", "tbody tr" },
  { "/allocations", "tbody tr", "allocations" },
  { "/allocations?status=failed", ".empty" },
  { "/allocations?search=absent", ".empty" },
  { "/allocations/ALLOC", "tbody tr" },
  { "/deployments", "tbody tr" },
  { "/deployments/DEPLOYMENT", "tbody tr" },
  { "/evaluations", "tbody tr" },
  { "/evaluations/EVAL", ".facts" },
  { "/queues", ".card" },
  { "/moves", ":is(.card, .empty)" },
  { "/quotas", ":is(.card, .empty)" },
  { "/snapshots", ":is(.card, .empty)" },
  { "/clients", "tbody tr", "nodes" },
  { "/clients?search=absent", ".empty" },
  { "/clients/pools", "tbody tr" },
  { "/clients/NODE", ".meter" },
  { "/clients/NODE/allocations", "tbody tr" },
  { "/topology?view=load", ".tiles > a", "topology" },
  { "/topology?view=allocations", ".blocks > a" },
  { "/servers", "tbody tr" },
  { "/variables", ".empty" },
  { "/storage", ".empty" },
  { "/scripts", ".empty" },
  { "/sinks", ".empty" },
  { "/administration", ".empty" },
}

--- Runs in each page from its start, so that the harness's own delays do not count.
local STOPWATCH = [[
new MutationObserver(() => {
  const wanted = decodeURIComponent(location.hash.slice(1));
  const isShown = wanted && document.querySelector(`main ${wanted}`) && !document.querySelector(".loading");
  if (!isShown) window.shownAt = undefined;
  else requestAnimationFrame(() => (window.shownAt ??= performance.now()));
}).observe(document, { childList: true, subtree: true });]]

local function add_system_job(agent, nodes)
  local resources = { CPU = 10, MemoryMB = 32 }
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" }, Resources = resources }
  local job = { ID = "everywhere", Type = "system", TaskGroups = { { Name = "g", Tasks = { task } } } }
  assert(agent:submit(json.encode({ Job = job })))
  agent:poll("the system job was placed", function()
    return assert(agent.client.Job.Summary({ JobID = job.ID })).Summary.g.Starting == nodes
  end)
end

--- Changes a node and a job, as a live cluster does all the time, so that totals must be counted again.
local function stir(agent, node_id, round)
  local eligibility = round % 2 == 0 and "eligible" or "ineligible"
  assert(agent.client.Node.UpdateEligibility({ NodeID = node_id, Eligibility = eligibility }))
  local task =
    { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true", args = { tostring(round) } } }
  local job = { ID = "stirred", Type = "batch", TaskGroups = { { Name = "g", Count = 0, Tasks = { task } } } }
  assert(agent:submit(json.encode({ Job = job })))
end

local function time_pages(agent)
  local page = require("tests.lib.browser").open({ address = ("http://%s:4646"):format(agent.ip) })
  page:tolerate("/v1/client/stats") -- a simulated node measures nothing
  page:tolerate("/submission") -- and a job that came as JSON has no source
  page:send("Page.enable")
  page:send("Network.enable")
  page:send("Network.setCacheDisabled", { cacheDisabled = true })
  page:send("Page.addScriptToEvaluateOnNewDocument", { source = STOPWATCH })
  local alloc = assert(agent.client.Browse.Allocations({ JobID = "job-1" }))[1]
  local ids = { ALLOC = alloc.ID, NODE = alloc.NodeID, EVAL = alloc.EvalID }
  ids.DEPLOYMENT = assert(agent.client.Job.LatestDeployment({ JobID = "job-1" })).ID
  local result = { slowest = 0, cpu = 0 }
  page:visit("/ui/settings/tokens") -- so that the browser's own start is not counted
  for round, each in ipairs(PAGES) do
    local address = "/ui" .. each[1]:gsub("%u+", ids)
    page:visit("/ui/settings.json") -- which ends the last page's queries
    stir(agent, alloc.NodeID, round)
    local cpu = measure.cpu(agent)
    page:visit(address .. "#" .. each[2])
    local time = test.wait_for(address .. " to show its data", function()
      return page:eval("return window.shownAt")
    end, 120)
    cpu = (measure.cpu(agent) - cpu) * 1000
    io.stderr:write(("%6.0f ms, %4.0f of the server's CPU  /ui%s\n"):format(time, cpu, each[1]))
    result.slowest, result.cpu = math.max(result.slowest, time), math.max(result.cpu, cpu)
    result[each[3] or each[1]] = time
  end
  return result
end

return {
  alone = true,
  on_request = true,
  figures = {
    { key = "slowest", label = "UI: the slowest page", unit = "ms", at_most = 1000 },
    { key = "cpu", label = "UI: the server's CPU for the costliest page", unit = "ms" },
    { key = "overview", label = "UI: the overview", unit = "ms" },
    { key = "jobs", label = "UI: the jobs", unit = "ms" },
    { key = "system", label = "UI: a job on every node", unit = "ms" },
    { key = "allocations", label = "UI: the allocations", unit = "ms" },
    { key = "nodes", label = "UI: the nodes", unit = "ms" },
    { key = "topology", label = "UI: the topology", unit = "ms" },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local node_count, jobs = math.ceil(NODES * scale), math.ceil(JOBS * scale)
    local _ <close> = copies.plain_fleet(node_count)
    copies.place(agent, 1, jobs, COPIES)
    add_system_job(agent, node_count)
    assert(assert(agent.client.Totals.Nodes({})).ByStatus.ready == node_count, "a node is not ready")
    local counted = assert(agent.client.Totals.Jobs({})).Allocations.Starting
    assert(counted == jobs * COPIES + node_count, ("there are %d allocations"):format(counted))

    local ok, result = async.try(time_pages, agent)
    local problem = test.clean_up(not ok)
    assert(ok, result)
    assert(not problem, problem)
    return result
  end,
}
