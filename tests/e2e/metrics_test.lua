--- Metrics, as Prometheus, StatsD and the CLI get them.
local async = require("async")
local cluster = require("tests.lib.cluster")
local json = require("json")
local net = require("net")
local socket = require("core.socket")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

--- The sum of the samples that have the name and each of the labels; nil if there are none.
local function scrape(agent, name, ...)
  local sum
  for line in agent:http("GET", "/v1/metrics?format=prometheus").body:gmatch("[^\n]+") do
    local found, labels, value = line:match("^([%a_][%w_]*)({?.*) (%S+)$")
    assert(found or line:find("^# "), line)
    for _, label in ipairs({ ... }) do
      found = found and labels:find(label, 1, true) and found
    end
    sum = found == name and (sum or 0) + tonumber(value) or sum
  end
  return sum
end

local function wait_sample(agent, wanted, name, ...)
  local labels = { ... }
  test.wait_for(name, function()
    test.equal(scrape(agent, name, table.unpack(labels)), wanted)
    return true
  end)
end

test.case("Prometheus sees jobs, the node, tasks and methods under Nomad's names", function()
  local agent = cluster.dev()
  local resources = block("resources", "memory = 48")
  agent:run(
    job(
      "web",
      block("meta", 'team = "a\\"b"'),
      group("g", "count = 2", task("t", "exec sleep 600", resources))
    )
  )
  agent:run(job("once", 'type = "batch"', group("g", task("t", "true"))))
  agent:run(job("huge", group("g", task("t", "true", block("resources", "memory = 9000000")))))
  local alloc = agent:wait_allocs("web", "running", 2)[1]
  wait_sample(agent, 2, "nomad_nomad_job_summary_running", 'job="web"', 'task_group="g"')
  wait_sample(agent, 1, "nomad_nomad_job_summary_queued", 'job="huge"')
  wait_sample(agent, 1, "nomad_nomad_job_status_dead")
  wait_sample(agent, 1, "nomad_nomad_blocked_evals_total_blocked")
  wait_sample(agent, 9000000, "nomad_nomad_blocked_evals_job_memory", 'job="huge"')
  wait_sample(agent, 9000000, "nomad_nomad_blocked_evals_memory", 'datacenter="dc1"', 'node_pool="default"')
  wait_sample(agent, 3, "nomad_nomad_job_register_count")
  wait_sample(agent, 1, "nomad_nomad_autopilot_healthy")
  wait_sample(agent, 1, "nomad_nomad_heartbeat_active")
  wait_sample(agent, 2, "nomad_client_allocations_running", 'node_status="ready"', 'node_class="none"')
  wait_sample(agent, 96, "nomad_client_allocated_memory", 'node_status="ready"')
  wait_sample(agent, 1, "nomad_client_allocs_complete", 'job="once"')
  wait_sample(agent, 48 << 20, "nomad_client_allocs_memory_allocated", alloc.ID, 'team="a\\"b"')
  for _, name in ipairs({
    "client_host_memory_total",
    "client_allocs_memory_rss",
    "raft_apply",
    "runtime_alloc_bytes",
  }) do
    test.wait_for(name, function()
      return (scrape(agent, "nomad_" .. name) or 0) > 0
    end)
  end
  test.contains(
    agent:cli({ "operator", "metrics", "-format=prometheus" }).stdout,
    "# TYPE nomad_raft_apply counter\n"
  )
  test.wait_for("the JSON form", function()
    agent:get("/v1/jobs")
    local summary = json.decode(agent:cli({ "operator", "metrics" }).stdout)
    test.equal(assert(tables.find(summary.Gauges, "Name", "nomad.nomad.job_status.dead")).Value, 1)
    return assert(tables.find(summary.Samples, "Name", "nomad.nomad.job.list")).Count > 0
  end)
end)

test.case("StatsD, Statsite and Datadog are sent what the filters allow", function()
  local heard = { [8125] = "", [8126] = "", [8127] = "" }
  local sockets = tables.map({ 8125, 8126 }, function(port)
    return assert(socket.datagrams("127.0.0.1", port, function(_, bytes)
      heard[port] = heard[port] .. bytes .. "\n"
    end))
  end)
  sockets[3] = assert(net.listen("127.0.0.1", 8127, function(connection)
    for bytes in connection.read, connection do
      heard[8127] = heard[8127] .. bytes
    end
  end))
  local _ <close> = async.defer(function()
    for _, each in ipairs(sockets) do
      each:close()
    end
  end)
  local agent = cluster.server({
    config = [[telemetry {
      statsd_address   = "127.0.0.1:8125"
      datadog_address  = "127.0.0.1:8126"
      statsite_address = "127.0.0.1:8127"
      datadog_tags     = ["site:a"]
      disable_hostname = true
      filter_default   = false
      prefix_filter    = ["+nomad.nomad.job", "-nomad.nomad.job_status", "+nomad.raft.apply"]
    }]],
  })
  test.equal(agent:http("GET", "/v1/metrics?format=prometheus").status, 415)
  agent:run(job("web", group("g", "count = 3", task("t", "true"))))
  for port, patterns in pairs({
    [8125] = { "nomad.nomad.job_summary.queued.web.g.default:3[.0]*|g", "nomad.raft.apply:[%d.]+|c" },
    [8126] = { "nomad.nomad.job_summary.queued:3|g|#site:a,job:web,task_group:g,namespace:default" },
    [8127] = { "nomad.nomad.job.register:[%d.]+|ms" },
  }) do
    for _, pattern in ipairs(patterns) do
      test.wait_for(pattern, function()
        return heard[port]:find(pattern)
      end)
    end
    assert(not heard[port]:find("job_status") and not heard[port]:find("runtime"), heard[port])
  end
end)

test.case("SIGHUP applies a changed telemetry block, and a bad one is refused", function()
  cluster.only_drover("Nomad does not reload it")
  local agent = cluster.server({ name = "alpha" })
  agent:configure(block("telemetry", "prometheus_metrics = true", "use_node_name = true"))
  agent:signal("SIGHUP")
  wait_sample(agent, 1, "drover_raft_leading", 'host="alpha"')
  for setting, complaint in pairs({
    ['collection_interval = "0s"'] = "longer than 0",
    ['prefix_filter = ["nomad"]'] = "must start with + or -",
    ['statsd_address = "a:b"'] = "not a host and port",
  }) do
    local result = agent:cli(
      { "config", "validate", agent:write("bad.hcl", block("telemetry", setting)) },
      { code = 1 }
    )
    test.contains(result.stdout .. result.stderr, complaint)
  end
end)

return test.run()
