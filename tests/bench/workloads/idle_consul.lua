--- What it costs one client to keep 1,000 services in a real Consul, with checks that it must follow.
local Consul = require("tests.lib.consul")
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tables = require("util.tables")
local tasks = require("tests.bench.tasks")

local ALLOCS, SERVICES_EACH, IDLE_SECONDS = 100, 10, 60

--- The checks go to Consul's own port.
local function with_services(body)
  local request = json.decode(body)
  local group = request.Job.TaskGroups[1]
  local check = {
    Type = "tcp",
    Interval = 30 * duration.SECOND,
    Timeout = 5 * duration.SECOND,
    InitialStatus = "passing",
  }
  check.CheckRestart = { Limit = 3 }
  group.Constraints = { { LTarget = "${attr.consul.version}", Operand = "is_set" } }
  group.Services = {}
  for number = 1, SERVICES_EACH do
    group.Services[number] =
      { Name = "s" .. number, Address = "127.0.0.1", PortLabel = "8500", Checks = { check } }
  end
  return json.encode(request)
end

return {
  alone = true,
  figures = {
    { key = "seconds", label = "Consul services: until all are registered", unit = "s" },
    { key = "cpu", label = "Consul services: processor while idle", unit = "%", at_most = 2 },
  },
  run = function(subject, scale)
    local consul = Consul.start()
    local _ <close> = async.defer(function()
      consul:stop()
    end)
    local agent <close> = subject:agent("both")
    local room =
      "client {\ncpu_total_compute = 100000\nmemory_total_mb = 100000\ndisk_total_mb = 100000\ngc_max_allocs = 1000\n}\n"
    assert(require("core.fs").write(agent.directory .. "/consul.hcl", Consul.FINGERPRINT .. room))
    tables.extend(agent.args, { "-config", agent.directory .. "/consul.hcl" })
    agent:start():wait_until_ready()
    local count, began = math.ceil(ALLOCS * scale), sys.steady()
    local job = tasks.job(agent, "served", "service", count)
    assert(agent:submit(with_services(job.body)))
    job:wait_until_started()
    local function all_pass()
      return #consul:get("health/state/passing") == count * SERVICES_EACH + 1 -- and the node's own
    end
    agent:poll("Consul had every service", all_pass)
    local seconds = measure.ms_since(began) / 1000
    agent:poll("the deployment succeeded", function()
      return assert(agent.client.Job.LatestDeployment({ JobID = "served" })).Status == "successful"
    end)
    local idle, before = math.ceil(IDLE_SECONDS * math.min(scale, 1)), measure.cpu(agent)
    async.sleep(idle * duration.SECOND)
    local cpu = (measure.cpu(agent) - before) / idle * 100
    job:verify()
    assert(all_pass(), "a check does not pass")
    return { seconds = seconds, cpu = cpu }
  end,
}
