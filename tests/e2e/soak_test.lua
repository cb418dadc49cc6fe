--- Rounds of work and faults, after each of which the cluster must settle. tests/soak/run makes it long.
local Work = require("tests.soak.work")
local async = require("async")
local checks = require("tests.soak.checks")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local faults = require("tests.lib.faults")
local mischief = require("tests.soak.mischief")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SECONDS, SEED = tonumber(os.getenv("SOAK_SECONDS") or "120"), tonumber(os.getenv("SEED") or "1")
local ROUND = 30 * duration.SECOND

local BEATS = cluster.block(
  "server",
  'min_heartbeat_ttl = "1s"',
  'heartbeat_grace = "3s"',
  'failover_heartbeat_ttl = "10s"'
)

--- How much more than after the first round a process may hold. AddressSanitizer keeps what is freed.
local SLACK = { descriptors = 40, threads = 6, mib = test.sanitized() and 1024 or 32 }

test.case("a cluster keeps its promises while it is killed, paused and cut", function()
  cluster.only_drover()
  math.randomseed(SEED)
  print("# seed " .. SEED)
  local servers, clients = faults.servers(3, BEATS), {}
  for number = 1, 3 do
    clients[number] = cluster.client(servers, faults.new_host())
  end
  local work, ends, turns, first =
    Work.new(servers, clients), sys.steady() + SECONDS * duration.SECOND, {}, {}
  checks.settle(work)
  repeat
    local round_ends = math.min(sys.steady() + ROUND, ends)
    async.all({
      function()
        work:run(round_ends)
      end,
      function()
        mischief(servers, clients, round_ends, turns, work.counts)
      end,
    })
    checks.settle(work)
    for _, agent in ipairs({ servers[1], clients[1] }) do
      local held = checks.holdings(agent)
      first[agent] = first[agent] or held
      print(("# %s holds %s"):format(agent.name, test.show(held)))
      for what, slack in pairs(SLACK) do
        assert(held[what] <= first[agent][what] + slack, ("%s leaks %s"):format(agent.name, what))
      end
    end
    print("# so far: " .. test.show(work.counts))
    io.stdout:flush()
  until sys.steady() >= ends
  for kind, count in tables.sorted(work.counts) do
    assert(count > 0, "there were no " .. kind)
  end
end, SECONDS + 300)

return test.run()
