--- The black-box scenarios in ../shared, through both command lines.
local fs = require("core.fs")
local process = require("process")
local test = require("tests.lib.test")

local DROVER = assert(fs.realpath("/proc/self/exe"))

local function passes(file, cli, scenarios)
  if os.getenv("DROVER_TEST_AGENT") == "nomad" then
    test.skip("they were made against Nomad")
  end
  test.need("root")
  local script = ("%s/conformance/%s.py"):format(test.need("shared"), file)
  local command =
    { "tests/lib/isolated", "python3", script, DROVER, cli == "nomad" and test.need("nomad") or DROVER }
  local result = assert(
    process.run(table.move(scenarios, 1, #scenarios, #command + 1, command), { env = { ACCEPT_JOBS = "3" } })
  )
  assert(result.code == 0, result.stdout .. result.stderr)
  assert(result.stdout:find("[1-9]%d* passed, 0 failed"), result.stdout)
end

for _, cli in ipairs({ "drover", "nomad" }) do
  test.case(("accept_run passes with %s's CLI"):format(cli), function()
    passes("accept_run", cli, {})
  end, 400)

  test.case(("accept_sched passes with %s's CLI"):format(cli), function()
    passes("accept_sched", cli, {})
  end, 400)

  test.case(("accept_volumes passes with %s's CLI"):format(cli), function()
    passes("accept_volumes", cli, {})
  end, 400)

  test.case(("accept_cluster passes with %s's CLI"):format(cli), function()
    passes("accept_cluster", cli, {})
  end, 400)

  test.case(("accept_task passes with %s's CLI"):format(cli), function()
    passes("accept_task", cli, {})
  end, 400)

  test.case(("accept_acl passes with %s's CLI"):format(cli), function()
    passes("accept_acl", cli, {})
  end, 400)

  test.case(("accept_identity passes with %s's CLI, but for what needs metrics"):format(cli), function()
    passes("accept_identity", cli, {
      "node_identity_renews_itself_before_it_expires",
      "node_identity_get_and_renew",
      "none_admits_everyone_silently",
      "bad_introduction_settings_stop_the_server",
    })
  end, 400)

  test.case(("accept_events passes with %s's CLI"):format(cli), function()
    passes("accept_events", cli, {})
  end, 400)

  test.case(("accept_deploy passes with %s's CLI"):format(cli), function()
    passes("accept_deploy", cli, {})
  end, 400)
end

return test.run()
