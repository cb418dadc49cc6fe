-- Namespaces, node pools, and the searches and lists that span them.
local cluster = require("tests.lib.cluster")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local function says(agent, args, text, options)
  local result = agent:cli(args, options)
  test.contains(result.stdout .. result.stderr, text)
end

local function refused(agent, args, text, stdin)
  says(agent, args, text, { code = 1, stdin = stdin })
end

--- Nomad's own command crashes on standard input, so the specification goes in a file.
local function apply(agent, text)
  return { "namespace", "apply", agent:write("namespace.hcl", text) }
end

local function column(items, field)
  return tables.map(items, function(item)
    return item[field]
  end)
end

test.case("namespaces are made, changed and removed", function()
  local agent = cluster.server()
  says(agent, apply(agent, 'name = "prod"\nmeta { a = "b" }'), 'applied namespace "prod"')
  agent:cli({ "namespace", "apply", "-description", "Live", "prod" })
  agent:cli(
    { "namespace", "apply", "-json", "-" },
    { stdin = '{"Name": "prod-2"}', program = cluster.DROVER }
  )
  says(agent, { "namespace", "list" }, "default  Default shared namespace\nprod     Live\nprod-2   <none>")
  says(agent, { "namespace", "status", "prod" }, "Metadata\na = b")
  says(agent, { "namespace", "inspect", "-t", "{{.Description}}", "prod" }, "Live")
  refused(agent, { "namespace", "status", "pr" }, "matched multiple")
  refused(agent, { "namespace", "apply", "a b" }, "invalid name")
  refused(agent, { "namespace", "apply", "-description", ("x"):rep(257), "prod" }, "longer than 256")
  refused(agent, apply(agent, 'name = "x"\nnode_pool_config { default = "a" }'), "Invalid namespace")
  test.equal(agent:http("PUT", "/v1/namespace/x", { Name = "y" }).status, 400)

  agent:run(job("web", 'namespace = "prod"', group("g", task("t"))))
  refused(agent, { "namespace", "delete", "prod" }, "has non-terminal jobs")
  refused(agent, { "namespace", "delete", "default" }, "can not delete default")
  refused(agent, { "namespace", "delete", "none" }, "not found")
  agent:cli({ "job", "stop", "-namespace", "prod", "-purge", "web" })
  agent:cli({ "namespace", "delete", "prod" })
  test.equal(agent:http("GET", "/v1/namespace/prod").status, 404)
end)

test.case("a namespace's capabilities limit its jobs, and their reverts", function()
  local agent = cluster.server()
  local function limit(rule)
    agent:cli(apply(agent, 'name = "tight"\n' .. block("capabilities", rule)))
  end
  local function web(network)
    return job("web", 'namespace = "tight"', group("g", network, task("t")))
  end
  limit('enabled_task_drivers = ["exec"]')
  refused(agent, { "job", "run", "-" }, 'driver "raw_exec" is not allowed in namespace "tight"', web(""))
  limit("")
  agent:run(web(block("network")))
  limit('disabled_network_modes = ["host"]')
  refused(agent, { "job", "run", "-" }, 'mode "host" is not allowed', web(block("network")))
  agent:run(web(""))
  refused(agent, { "job", "revert", "-namespace", "tight", "web", "0" }, 'mode "host" is not allowed')
end)

test.case("node pools are made, listed and removed", function()
  local agent = cluster.dev({ config = block("client", 'node_pool = "gpu"') })
  agent:cli({ "node", "pool", "init" })
  agent:cli({ "node", "pool", "init", "-out", "json" })
  refused(agent, { "node", "pool", "init" }, "already exists")
  agent:cli({ "node", "pool", "apply", "-json", "pool.nomad.json" })
  says(agent, { "node", "pool", "apply", "pool.nomad.hcl" }, 'applied node pool "example"')
  says(agent, { "node", "pool", "info", "ex" }, "Node Identity TTL = 24h0m0s")
  says(agent, { "node", "pool", "list", "-per-page", "2" }, "-page-token example")
  says(agent, { "node", "pool", "nodes", "gpu" }, agent.name)
  says(agent, { "node", "pool", "nodes", "all" }, agent.name)
  says(agent, { "node", "pool", "nodes", "default" }, "No nodes")
  refused(agent, { "node", "pool", "apply", "-" }, "not allowed", block('node_pool "all"'))
  refused(agent, { "node", "pool", "apply", "-" }, "invalid name", block('node_pool "a.b"'))
  agent:cli(
    { "node", "pool", "apply", "-" },
    { code = 1, stdin = block('node_pool "s"', block("scheduler_config", 'scheduler_algorithm = "random"')) }
  )

  agent:run(job("web", 'node_pool = "example"', group("g", task("t"))))
  says(agent, { "node", "pool", "jobs", "example" }, "web  service")
  says(agent, { "node", "pool", "jobs", "gpu" }, "No jobs")
  refused(agent, { "node", "pool", "delete", "example" }, "has non-terminal jobs")
  refused(agent, { "node", "pool", "delete", "gpu" }, "has nodes")
  refused(agent, { "node", "pool", "delete", "none" }, "not found")
  agent:cli({ "job", "stop", "-purge", "web" })
  agent:cli({ "node", "pool", "delete", "example" })
  agent:put("/v1/node/pool/purge", { Name = "purge" }) -- no route of a node called "pool"
  agent:cli({ "node", "pool", "delete", "purge" })
  test.equal(column(agent:get("/v1/node/pools"), "Name"), { "all", "default", "gpu" })
end)

test.case("fuzzy search finds parts of names, within its limits", function()
  local limits =
    block("search", "fuzzy_enabled = true", "limit_query = 2", "limit_results = 50", "min_term_length = 3")
  local agent = cluster.dev({ name = "spyglass", config = block("server", limits) })
  local function search(text, context)
    return agent:put("/v1/search/fuzzy", { Text = text, Context = context })
  end
  agent:run(job("a-spy", group("spying", task("Spy"))))
  agent:run(job("spy-b", group("g", task("t"))))
  local alloc = agent:wait_allocs("spy-b", "running")[1]
  agent:wait_allocs("a-spy", "running")
  local found = search("spy", "all")
  test.equal(column(found.Matches.jobs, "ID"), { "spy-b", "a-spy" })
  test.equal(found.Matches.tasks, { { ID = "Spy", Scope = { "default", "a-spy", "spying" } } })
  test.equal(found.Matches.nodes, { { ID = "spyglass", Scope = { agent.node_id } } })
  test.equal(found.Matches.allocs[1], { ID = "spy-b.g[0]", Scope = { "default", alloc.ID } })
  test.equal(search("efaul", "namespaces").Matches, { namespaces = { { ID = "default" } } })
  test.equal(search(alloc.EvalID:sub(1, 8), "all").Matches.evals, { { ID = alloc.EvalID } })
  agent:run(job("z", group("g", task("t"))))
  found = search("bin/sh", "jobs")
  test.equal(#found.Matches.commands, 2)
  assert(
    found.Truncations.jobs or cluster.subject == "nomad",
    "Nomad alone does not say that it stopped short"
  )
  test.contains(agent:http("PUT", "/v1/search/fuzzy", { Text = "sp", Context = "all" }).body, "at least 3")
end)

test.case("statuses list jobs with their allocations and children", function()
  local agent = cluster.dev()
  agent:run(job("parent", 'type = "batch"', block("parameterized"), group("g", task("t"))))
  local child = agent:put("/v1/job/parent/dispatch", "{}").DispatchedJobID
  agent:wait_allocs(child, "running")
  agent:run(job("web", group("g", "count = 2", task("t"))))
  agent:wait_allocs("web", "running", 2)
  local web, parent, more = table.unpack(agent:get("/v1/jobs/statuses"))
  test.equal(
    { web.ID, web.GroupCountSum, #web.Allocs, web.Allocs[1].Group, web.ChildStatuses },
    { "web", 2, 2, "g", json.null }
  )
  test.equal(
    { web.LatestDeployment.IsActive, parent.ChildStatuses, parent.Allocs, more },
    { true, { "running" }, json.null }
  )
  local seen, token = {}, ""
  while token do
    local page = agent:http("GET", "/v1/jobs/statuses?include_children=true&per_page=1&next_token=" .. token)
    table.insert(seen, json.decode(page.body)[1].ID)
    token = page.headers["x-nomad-nexttoken"]
  end
  test.equal(seen, { "web", child, "parent" })
  test.equal(
    column(agent:api("POST", "/v1/jobs/statuses", { jobs = { { id = "parent" } } }), "ID"),
    { "parent" }
  )
  test.equal(column(agent:get("/v1/jobs/statuses?filter=Type%3D%3Dservice"), "ID"), { "web" })
end)

return test.run()
