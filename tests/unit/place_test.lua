local place = require("core.place")
local replica = require("tests.lib.replica")
local test = require("tests.lib.test")

local function open(dir, portable)
  return assert(replica.open({ dir = dir or test.directory(), durable = false }, function(core)
    place.attach(core, 7, portable)
  end))
end

--- Runs a scene of tests/lib/place_scenes.lua as a write.
local function play(store, name)
  local outcome, reply = store:write(("require('tests.lib.place_scenes')[%q](txn) return true"):format(name))
  assert(outcome == "ok", reply)
end

for _, portable in ipairs({ false, true }) do
  test.case(("the %s loops agree with the oracle"):format(portable and "portable" or "fastest"), function()
    local evicted = 0
    for seed, size in ipairs({ 2, 8, 8, 30, 30, 140, 300 }) do
      local store <close> = open(nil, portable)
      local outcome, reply =
        store:write(("return require('tests.lib.place_model').start(txn, %d, %d)"):format(seed, size))
      assert(outcome == "ok", reply)
      for step = 1, size > 100 and 30 or 100 do
        _, reply = store:write("return require('tests.lib.place_model').step(txn)")
        assert(reply:find("^checked"), ("seed %d, step %d: %s"):format(seed, step, reply))
      end
      assert(reply:find("^checked [1-9]%d* [1-9]"), "both placements and failures must be tried")
      evicted = evicted + tonumber(reply:match("%d+$"))
    end
    assert(evicted > 20, "evictions must be tried")
  end)
end

for name in require("util.tables").sorted(require("tests.lib.place_scenes")) do
  test.case(name, function()
    local store <close> = open()
    play(store, name)
  end)
end

test.case("usage outlasts a restart", function()
  local dir = test.directory()
  local store <close> = open(dir)
  play(store, "equal nodes fill one by one")
  store:close()
  local again <close> = open(dir)
  local _, reply = again:write(
    [[
    return true, tostring(#require("core.place").run(txn, { count = 99, datacenters = { "*" }, cpu = 250 }))]]
  )
  test.equal(reply, "6")
end)

return test.run()
