--- One server of tests/lib/replica_cluster.lua. It connects to the test, and runs what that sends.
--- Arguments: the test's address, and the replica's options as JSON.
local async = require("async")
local cluster = require("tests.lib.replica_cluster")
local json = require("json")
local net = require("net")
local place = require("core.place")
local raft = require("net.raft")
local replica = require("tests.lib.replica")
local rpc = require("net.rpc")

local options = json.decode(arg[2])
local store = assert(replica.open(options, function(core)
  place.attach(core, 7)
end))
local listener <close> =
  assert(rpc.listen("127.0.0.1", 0, {}, { [raft.PROTOCOL] = raft.acceptor(store.core) }))
local _ <close> = raft.connect(store.core, function(address)
  local connection, problem = net.dial(arg[1])
  if connection then
    connection:send(json.encode({ from = options.id, to = address }) .. "\n")
  end
  return connection, problem
end)

local calls = {}

function calls.write(source)
  return store:write(source)
end

function calls.status()
  return store.core:status()
end

function calls.digest()
  local view <close> = store.core:view()
  return view:digest()
end

function calls.get(key)
  return store:get(key)
end

--- A linearizable read: whether it was served, and the value.
function calls.read(key)
  local ok = async.await(function(wake)
    if store.core:read_barrier(wake) then
      wake(true)
    end
  end)
  return ok, ok and store:get(key)
end

--- Calls a method of the replica that ends in a callback.
function calls.order(name, argument)
  return async.await(function(wake)
    store.core[name](store.core, argument, wake)
  end)
end

function calls.watch(prefix, after)
  async.await(function(wake)
    return store.core:watch({ prefix }, after, wake)
  end)
  return true
end

local control = assert(net.dial(arg[1]))
control:send(json.encode({ id = options.id, port = listener.port }) .. "\n")
for request in cluster.lines(control) do
  async.spawn(function()
    local results = { calls[request.name](request.first, request.second) }
    if type(results[1]) == "table" then
      results[1].tables = nil
    end
    control:send(
      json.encode({ number = request.number, a = results[1], b = results[2], c = results[3] }) .. "\n"
    )
  end)
end
store:close()
