--- Measures core.place alone: `build/drover lua tests/bench/placer.lua [portable]`.
local files = require("util.files")
local place = require("core.place")
local replica = require("tests.lib.replica")

local function with_store(body)
  local dir = assert(files.temporary_directory("drover-bench-"))
  local store <close> = assert(replica.open({ dir = dir, durable = false }, function(core)
    place.attach(core, 1, arg[1] == "portable")
  end))
  body(function(call, ...)
    return (select(2, store:write("return require('tests.bench.placer_workloads')." .. call:format(...))))
  end)
  store:close()
  files.remove_tree(dir)
end

print("microseconds a placement\nnodes", "1 copy", "100", "100, spread")
for _, nodes in ipairs({ 1000, 10000, 100000 }) do
  with_store(function(call)
    call("add_nodes(txn, %d)", nodes)
    print(nodes, call("time(txn, 1000, 1)"), call("time(txn, 100, 100)"), call("time(txn, 100, 100, true)"))
  end)
end
print("milliseconds on full nodes\nnodes", "no room", "no victims", "victims", "suited")
for _, nodes in ipairs({ 1000, 10000, 100000 }) do
  with_store(function(call)
    call("add_nodes(txn, %d)", nodes)
    print(nodes, call("time_failures(txn, %d)", nodes))
  end)
end
with_store(function(call)
  print("shares of CPU and memory packed", call("pack(txn, 1)"), call("pack(txn, 2)"), call("pack(txn, 3)"))
end)
