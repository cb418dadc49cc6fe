--- What the README tells a new user to run.
local cluster = require("tests.lib.cluster")
local process = require("process")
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

return test.run()
