--- The replies of drover and of Nomad, for the same job, have the same fields with the same types.
local cluster = require("tests.lib.cluster")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

--- Paths at which they may differ, and why.
local KNOWN = {
  ["%.Hash$"] = "it serves Nomad's replication",
  ["BLOCKED%.ClassEligibility$"] = "a blocked evaluation is tried again whatever the node's class",
  ["%.NodeResources%.N%a*etworks$"] = "Nomad lists its bridge first",
  ["^%.node[^.]*%.CSI%a+Plugins$"] = "null, for empty",
  ["^%.node[^.]*%.Host%a+s$"] = "null, for empty; and the default host network is listed",
  ["^%.node[^.]*%.Links$"] = "null, for empty",
  ["^%.search%.%a+%.%a+$"] = "Nomad leaves out the contexts of UUIDs if the prefix cannot be one",
}

--- Drover has these in every reply that is a record of its own.
local META = tables.set({ "Index", "KnownLeader", "LastContact", "NextToken" })

--- Keys under these are data, and not fields.
local FREE = tables.set({ "Attributes", "Details", "Scores", "Drivers", "Meta", "Tags", "ClassEligibility" })

local function kind(value)
  return value == nil and "absent"
    or value == json.null and "null"
    or json.is_array(value) and "list"
    or type(value)
end

local function compare(ours, theirs, path, found)
  for pattern in pairs(KNOWN) do
    if path:find(pattern) then
      return
    end
  end
  if kind(ours) ~= kind(theirs) then
    found[#found + 1] = ("%s is %s here, and %s in Nomad"):format(path, kind(ours), kind(theirs))
  elseif kind(ours) == "list" and ours[1] and theirs[1] then
    compare(ours[1], theirs[1], path .. "[]", found)
  elseif kind(ours) == "table" and not FREE[path:match("%w+$")] then
    for key in tables.sorted(tables.merge(ours, theirs)) do
      if theirs[key] ~= nil or not META[key] then
        compare(ours[key], theirs[key], path .. "." .. key, found)
      end
    end
  end
end

local function replies(program)
  local agent = cluster.dev({ program = program })
  local parts =
    { block("update", 'min_healthy_time = "100ms"'), block("network", block('port "p"')), cluster.task("t") }
  local text = cluster.job("web", cluster.group("g", table.unpack(parts)))
  local body = agent:cli({ "job", "run", "-output", "-" }, { stdin = text }).stdout
  local found = { plan = agent:put("/v1/job/web/plan", body), register = agent:put("/v1/jobs", body) }
  test.wait_for("the deployment", function()
    return agent:get("/v1/job/web/deployment").Status == "successful"
  end)
  local alloc = agent:allocs("web")[1]
  local huge = cluster.task("t", nil, block("resources", "memory = 100000"))
  local refused = agent:wait_eval(agent:run(cluster.job("huge", cluster.group("g", huge))))
  local ids = {
    ALLOC = alloc.ID,
    EVAL = alloc.EvalID,
    NODE = agent.node_id,
    REFUSED = refused.ID,
    BLOCKED = refused.BlockedEval,
  }
  for path in
    ([[jobs job/web job/web/summary job/web/versions job/web/allocations job/web/deployment job/web/deployments
    job/web/scale allocations allocations?resources=true allocation/ALLOC evaluation/EVAL evaluation/REFUSED
    evaluation/BLOCKED evaluation/EVAL/allocations evaluations/count nodes nodes?resources=true&os=true node/NODE
    node/NODE/allocations namespaces node/pools agent/members agent/health status/leader status/peers regions]]):gmatch(
      "%S+"
    )
  do
    found[path] = agent:get("/v1/" .. path:gsub("%u+", ids))
  end
  found.search = agent:put("/v1/search", { Prefix = "we", Context = "all" })
  found.stop = agent:api("DELETE", "/v1/job/web")
  return found
end

test.case("replies have Nomad's shapes", function()
  cluster.only_drover("it starts both")
  local found = {}
  compare(replies("drover"), replies("nomad"), "", found)
  assert(not found[1], table.concat(found, "\n"))
end)

return test.run()
