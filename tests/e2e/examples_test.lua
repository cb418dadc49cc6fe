--- What the README tells a new user to run.
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

test.case("the quickstart serves a page, and shows the job's status and logs", function()
  cluster.only_drover()
  cluster.agent("") -- never started: it skips the case where there are no namespaces
  local result = assert(process.run({ "examples/quickstart" }, { env = { DROVER_BIN = cluster.DROVER } }))
  assert(result.code == 0, result.stdout .. result.stderr)
  test.contains(result.stdout, "Deployment completed successfully")
  test.contains(result.stdout, "Hello from web.site[0]")
  test.contains(result.stdout, "Serving on 127.0.0.1:")
  test.contains(result.stdout, "response:200")
end)

test.case("the cluster has three servers and two clients, runs a job, and leaves nothing", function()
  cluster.only_drover()
  cluster.agent("")
  local command = { "examples/cluster", cluster.DROVER, "operator", "autopilot", "health" }
  local result = assert(process.run(command, { env = { DROVER_BIN = cluster.DROVER } }))
  assert(result.code == 0, result.stdout .. result.stderr)
  test.equal(select(2, result.stdout:gsub("client%d +<none> +false +eligible +ready", "")), 2)
  test.contains(result.stdout, "Deployment completed successfully")
  test.contains(result.stdout, "FailureTolerance: 1")
  test.wait_for("every process to end", function()
    return not tables.filter(fs.list("/proc"), function(name)
      return (tonumber(name) or 0) > sys.pid() and cluster.is_running(name)
    end)[1]
  end)
end)

return test.run()
