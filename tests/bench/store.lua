--- Measures core.replica alone, from the project's root: `build/drover lua tests/bench/store.lua`.
local async = require("async")
local cluster = require("tests.lib.replica_cluster")
local replica = require("tests.lib.replica")
local sys = require("core.sys")
local test = require("tests.lib.test")

local function milliseconds(body)
  local start = sys.steady()
  body()
  return (sys.steady() - start) / 1e6
end

test.case("opening", function()
  local dir = test.directory()
  for _, run in ipairs({ { "new", dir }, { "again", dir }, { "new, never synced", test.directory(), false } }) do
    local store
    print(("# open %s: %.1f ms"):format(
      run[1],
      milliseconds(function()
        store = assert(replica.open({ dir = run[2], durable = run[3] }))
      end)
    ))
    store:close()
  end
end)

test.case("synced writes of 256 bytes", function()
  local store <close> = assert(replica.open({ dir = test.directory() }))
  for _, writers in ipairs({ 1, 64 }) do
    local bodies, each = {}, writers == 1 and 3000 or 1000
    for i = 1, writers do
      bodies[i] = function()
        for _ = 1, each do
          assert(store:write([[txn:put("\1" .. math.random(1 << 40), ("v"):rep(256)) return true]]) == "ok")
        end
      end
    end
    print(("# %d writers: %.0f a second"):format(writers, writers * each * 1000 / milliseconds(function()
      async.all(bodies)
    end)))
  end
end)

test.case("from killing the leader of three to the next write", function()
  local servers, times = cluster.start({ "a", "b", "c" }, { durable = true }), {}
  for round = 1, 9 do
    servers:converge()
    local leader, b, c = servers:leader()
    times[round] = milliseconds(function()
      leader:kill()
      while b:put("\1a", "1") ~= "ok" and c:put("\1a", "1") ~= "ok" do
        async.sleep(1000000)
      end
    end)
    leader:start()
  end
  table.sort(times)
  print(("# median %.0f ms, worst %.0f ms"):format(times[5], times[9]))
end)

return test.run()
