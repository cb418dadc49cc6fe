--- The black-box scenarios in ../shared, as one case for each of their files.
local fs = require("core.fs")
local process = require("process")
local test = require("tests.lib.test")

local DROVER = assert(fs.realpath("/proc/self/exe"))
local FILES =
  { "run", "sched", "volumes", "cluster", "task", "acl", "identity", "events", "deploy", "ops", "hashi" }

---@param cli "drover"|"nomad"
return function(cli)
  for _, name in ipairs(FILES) do
    test.case(("accept_%s passes with %s's CLI"):format(name, cli), function()
      if os.getenv("DROVER_TEST_AGENT") == "nomad" then
        test.skip("they were made against Nomad")
      end
      test.need("root")
      local script = ("%s/conformance/accept_%s.py"):format(test.need("shared"), name)
      local command =
        { "tests/lib/isolated", "python3", script, DROVER, cli == "nomad" and test.need(cli) or DROVER }
      local result = assert(process.run(command, { env = { ACCEPT_JOBS = "3" } }))
      assert(result.code == 0, result.stdout .. result.stderr)
      assert(result.stdout:find("[1-9]%d* passed, 0 failed"), result.stdout)
    end, 400)
  end
  return test.run()
end
