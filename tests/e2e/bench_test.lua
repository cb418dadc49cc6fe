local cluster = require("tests.lib.cluster")
local process = require("process")
local test = require("tests.lib.test")

test.case("the benchmark places and verifies a small fleet's jobs", function()
  cluster.only_drover("it chooses its own subjects")
  if not os.getenv("DROVER_TEST_ISOLATED") then
    test.skip("needs root, or unprivileged user namespaces")
  end
  local command = {
    cluster.DROVER,
    "lua",
    "tests/bench/main.lua",
    "--only",
    "drover",
    "--scale",
    "0.05",
    "place",
    "place_csi",
    "place_volumes",
    "place_script",
    "script_jobs",
    "spread",
    "pack",
    "jobs",
    "read",
    "acl",
    "write",
    "overload",
    "failover",
    "sink",
    "why",
    "soak",
    "--seconds",
    "1",
  }
  local result =
    assert(process.run(command, { env = { TMPDIR = test.directory(), DROVER_BIN = cluster.DROVER } }))
  test.equal(result.code, 0, result.stderr)
  assert(result.stdout:find("Place: placements +1/s +%d"), result.stdout)
  assert(result.stdout:find("Spread: the fullest rack[^\n]* 1.00 "), result.stdout)
  assert(result.stdout:find("Pack: CPU in use +share +0%.%d"), result.stdout)
end, 600)

return test.run()
