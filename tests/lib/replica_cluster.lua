--- Replicas in processes of their own. All their traffic passes through the test, which can cut it.
--- A server's address is its ID.
local async = require("async")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local net = require("net")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local cluster = {}

--- Iterates over the lines of JSON on a connection; each comes with what was read beyond it.
function cluster.lines(connection, pending)
  pending = pending or ""
  return function()
    while not pending:find("\n", 1, true) do
      local bytes = connection:read()
      if not bytes then
        return nil
      end
      pending = pending .. bytes
    end
    local line
    line, pending = pending:match("^([^\n]*)\n(.*)$")
    return assert(json.decode(line)), pending
  end
end

local Server = {}
Server.__index = Server

--- Calls a function of tests/lib/replica_server.lua. If the process ends first, nothing is returned.
function Server:call(name, first, second)
  if not self.control then
    return
  end
  self.calls = self.calls + 1
  self.control:send(json.encode({ number = self.calls, name = name, first = first, second = second }) .. "\n")
  return async.await(function(wake)
    self.waiting[self.calls] = wake
  end)
end

function Server:put(key, value)
  return self:call("write", ("txn:put(%q, %q) return true"):format(key, value))
end

function Server:log()
  return files.read(self.dir .. ".log") or ""
end

function Server:start(options)
  options =
    tables.merge(self.cluster.options, { id = self.id, address = self.id, dir = self.dir }, options or {})
  -- Ignoring SIGXFSZ lets a limit on file sizes stand in for a full disk.
  local command =
    { "sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", assert(fs.realpath("/proc/self/exe")), "lua" }
  table.move(
    { "tests/lib/replica_server.lua", self.cluster.address, json.encode(options) },
    1,
    3,
    #command + 1,
    command
  )
  self.child = assert(process.spawn(command, { stdout = { file = self.dir .. ".log" }, stderr = "stdout" }))
  test.wait_for("server " .. self.id, function()
    return self.control
  end)
  return self
end

function Server:kill()
  self.child:signal("SIGKILL")
  self.child:wait()
  test.wait_for("the end of its connection", function()
    return not self.control
  end)
end

local function serve_control(server, connection, port)
  server.control, server.port = connection, port
  for reply in cluster.lines(connection) do
    server.waiting[reply.number](reply.a, reply.b, reply.c)
    server.waiting[reply.number] = nil
  end
  server.control, server.port = nil, nil
  for _, wake in pairs(server.waiting) do
    wake()
  end
end

local Cluster = {}
Cluster.__index = Cluster

--- As on a real network, what is sent across a cut waits, and arrives if the connection lasts.
local function relay(self, from, to, source, sink, bytes)
  while bytes do
    while self.blocked[from .. ">" .. to] do
      self.healed:wait()
    end
    sink:write(bytes)
    bytes = source:read()
  end
end

local function serve(self, connection)
  local hello, rest = cluster.lines(connection)()
  if hello and hello.id then
    return serve_control(self.servers[hello.id], connection, hello.port)
  end
  local port = hello and self.servers[hello.to] and self.servers[hello.to].port
  local target <close> = port and net.dial("127.0.0.1:" .. port)
  if target then
    async.race(function()
      relay(self, hello.from, hello.to, connection, target, rest)
    end, function()
      relay(self, hello.to, hello.from, target, connection, "")
    end)
  end
end

function Cluster:add(id, options)
  local dir = self.dir .. "/" .. id
  self.servers[id] = setmetatable({ cluster = self, id = id, dir = dir, calls = 0, waiting = {} }, Server)
  return self.servers[id]:start(options)
end

--- Cuts what a server hears ("in"), what it says ("out"), or by default both.
function Cluster:isolate(server, direction)
  for id in pairs(self.servers) do
    self.blocked[id .. ">" .. server.id] = direction ~= "out" or self.blocked[id .. ">" .. server.id]
    self.blocked[server.id .. ">" .. id] = direction ~= "in" or self.blocked[server.id .. ">" .. id]
  end
end

function Cluster:heal()
  self.blocked = {}
  self.healed:notify()
end

--- Waits for a leader that can serve a consistent read. The other servers follow it in the results.
function Cluster:leader(except)
  local leader = test.wait_for("a leader", function()
    for _, server in pairs(self.servers) do
      if server ~= except and server:call("read", "\1") then
        return server
      end
    end
  end)
  local others = {}
  for _, server in tables.sorted(self.servers) do
    others[#others + 1] = server ~= leader and server or nil
  end
  return leader, table.unpack(others)
end

--- Waits until the leader's members, all running, have its whole log and the same state.
function Cluster:converge()
  test.wait_for("equal states", function()
    local leader = self:leader()
    local status, digest = leader:call("status"), leader:call("digest")
    for _, peer in ipairs(status.peers) do
      test.equal(self.servers[peer.id]:call("digest"), digest, peer.id)
    end
    return status.applied == status.last_index
  end)
end

function cluster.voters(ids)
  return tables.map(ids, function(id)
    return { id = id, address = id, voter = true }
  end)
end

--- Starts the servers and, unless `unfounded`, founds a cluster of them.
function cluster.start(ids, options, unfounded)
  local self =
    setmetatable({ dir = test.directory(), servers = {}, blocked = {}, healed = async.signal() }, Cluster)
  -- Without syncs, a busy disk cannot stall a leader into an election that a case does not expect.
  self.options = tables.merge({ join = true, durable = false }, options or {})
  local listener = assert(net.listen("127.0.0.1", 0, function(connection)
    serve(self, connection)
  end))
  self.address = "127.0.0.1:" .. listener.port
  test.cleanup(function(failed)
    self:heal()
    -- Before any begins to end: LeakSanitizer then stops its threads, and waits for ever if this undoes that.
    for _, server in pairs(self.servers) do
      server.child:signal("SIGCONT")
    end
    listener:close()
    for id, server in tables.sorted(self.servers) do
      local ended, code = async.timeout(20 * 1000000000, function()
        return server.child:wait()
      end)
      server.child:signal("SIGKILL")
      local clean = ended and (code == 0 or code == 137)
      if failed or not clean then
        print("# log of " .. id .. ":\n# " .. server:log():gsub("\n", "\n# "))
      end
      assert(clean, ("server %s %s"):format(id, ended and "ended with status " .. code or "did not stop"))
    end
  end)
  for _, id in ipairs(ids) do
    self:add(id)
  end
  for _, id in ipairs(unfounded and {} or ids) do
    self.servers[id]:call("order", "bootstrap", cluster.voters(ids))
  end
  return self
end

return cluster
