--- What the README tells a new user to run.
local Reader = require("tests.lib.reader")
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

test.case("the README's commands serve a page: by the quickstart, on a cluster, and by hand", function()
  local page = Reader.open("README.md", "drover")
  page.env.DROVER_BIN = page.program
  local said = page:run("examples/quickstart")
  test.contains(said, "Deployment completed successfully")
  test.contains(said, "Hello from web.site[0]")
  test.contains(said, "Serving on 127.0.0.1:")
  test.contains(said, "response:200")

  local running = page:start("examples/cluster")
  test.contains(running:expect("runs until Ctrl-C"), "Deployment completed successfully")
  running:stop()

  page:start("agent -dev"):expect("node registration complete")
  test.contains(page:run("job run"), "Deployment completed successfully")
  assert(page:run("job status"):find("\nStatus += running"))
end, 240)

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
