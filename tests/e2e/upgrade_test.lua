--- Upgrading to a build that has a newer format: this one, with a migration put into its Lua.
local async = require("async")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local group, job, task = cluster.group, cluster.job, cluster.task

--- It marks each node pool, five in a write. A pool that it met twice would show.
local MIGRATION = [[
formats.migrations = { [2] = function(db, from)
  local found = db:scan(require("server.state.keys").node_pools(), from, 6)
  for position = 1, math.min(#found, 5) do
    local pool = db:get_as(found[position], "NodePool")
    pool.Description = pool.Description .. "+"
    db:put(found[position], require("schema").type("NodePool"):pack(pool))
  end
  return found[6]
end }
]]

--- The environment in which an agent is the newer build.
local function newer_build()
  local tree = test.directory()
  test.equal(assert(process.run({ "cp", "-r", "lua", "policies", "cmd", tree })).code, 0)
  local path = tree .. "/lua/server/formats.lua"
  local source, count = assert(files.read(path)):gsub("formats.migrations = {}\n", MIGRATION)
  test.equal(count, 1)
  assert(fs.write(path, source))
  return { DROVER_LUA_DIR = tree }
end

local function format_of(server)
  return server:get("/v1/agent/self").stats.nomad.format
end

local function marks(server)
  local counts = {}
  for _, pool in ipairs(server:get("/v1/node/pools?stale&prefix=p")) do
    counts[pool.Description] = (counts[pool.Description] or 0) + 1
  end
  return counts
end

local function add_pools(server)
  for number = 1, 23 do
    server:put("/v1/node/pools", { Name = "p" .. number })
  end
end

--- Writes variables through whichever server answers, and lists those that were acknowledged.
local function keep_writing(servers, acknowledged)
  local clients = tables.map(servers, function(server)
    return assert(require("sdk").connect({ address = server.address }))
  end)
  for number = 1, math.maxinteger do
    local path = "load/" .. number
    local response =
      clients[number % #clients + 1]:open("PUT", "/v1/var/" .. path, nil, '{"Items":{"a":"b"}}')
    acknowledged[#acknowledged + 1] = response and response:read_all() and path or nil
    async.sleep(5 * require("util.duration").MILLISECOND)
  end
end

test.case("servers are upgraded one by one under load, and the format rises only after the last", function()
  cluster.only_drover()
  local servers, newer, acknowledged = cluster.servers(3), newer_build(), {}
  local client = cluster.client(servers)
  add_pools(servers[1])
  servers[1]:run(job("web", group("g", task("t", "echo $$ >>$DIR/started; exec sleep 600"))))
  local alloc = servers[1]:wait_allocs("web", "running")[1]
  local writer <close> = async.spawn(keep_writing, servers, acknowledged)
  local function replace(server, env)
    server:stop()
    server.env = env
    server:start()
    local count = #acknowledged
    test.wait_for("a healthy cluster that takes writes", function()
      return server:get("/v1/operator/autopilot/health").FailureTolerance == 1 and #acknowledged > count + 20
    end, 60)
  end

  replace(servers[1], newer)
  replace(servers[2], newer)
  test.wait_for("a newer server to lead", function()
    local address = servers[1].ip .. ":4647"
    servers[1]:http("PUT", "/v1/operator/raft/transfer-leadership?address=" .. address, "")
    return servers[1]:get("/v1/status/leader") == address
  end)
  replace(servers[2], {}) -- it can still go back
  test.equal({ format_of(servers[1]), marks(servers[1]) }, { "1", { [""] = 23 } })
  replace(servers[2], newer)
  replace(servers[3], newer)
  for _, server in ipairs(servers) do
    test.wait_for(server.name .. " to have the new format", function()
      return format_of(server) == "2" and marks(server)["+"] == 23
    end)
  end
  client:stop()
  client.env = newer
  client:start():wait_ready(servers[1])

  writer:cancel()
  local stored = tables.set(tables.map(servers[1]:get("/v1/vars?prefix=load/"), function(variable)
    return variable.Path
  end))
  for _, path in ipairs(acknowledged) do
    assert(stored[path], path .. " was lost")
  end
  test.equal(
    { servers[1]:wait_allocs("web", "running")[1].ID, #servers[1]:lines("started") },
    { alloc.ID, 1 }
  )

  local older = cluster.joining_server(3, servers):start()
  test.wait_for("the leader to turn an older server away", function()
    return cluster
      .leader(servers)
      :log()
      :find("too old for the cluster's format: upgrade it: name=" .. older.name, 1, true)
  end)
  test.equal(#servers[1]:get("/v1/operator/raft/configuration").Servers, 3)
end)

test.case("a newer format is refused and left untouched, and an older snapshot is migrated", function()
  cluster.only_drover()
  local server, newer = cluster.server(), newer_build()
  add_pools(server)
  server:cli({ "operator", "snapshot", "save", "old.snap" })
  server:stop()
  server.env = newer
  server:start():wait_leader()
  local function migrated()
    return format_of(server) == "2" and marks(server)["+"] == 23
  end
  test.wait_for("the migration", migrated)
  server:cli({ "operator", "snapshot", "save", "new.snap" })

  local older = cluster.server()
  local refusal = older:cli(
    { "operator", "snapshot", "restore", server.directory .. "/new.snap" },
    { code = 1 }
  )
  test.contains(refusal.stderr, "has format 2")
  test.equal({ format_of(older), marks(older) }, { "1", {} })

  local function digests()
    local script = "find . -type f ! -name '*-lock' | sort | xargs sha256sum"
    return assert(process.run({ "sh", "-c", script }, { cwd = server.data_dir })).stdout
  end
  for _, signal in ipairs({ "SIGTERM", "SIGKILL" }) do
    server:stop(signal)
    local before = digests()
    server.env = {}
    test.equal(server:spawn().process:wait(), 1)
    test.contains(server:log():sub(server.log_start), "the cluster's state has format 2")
    test.equal(digests(), before)
    server.env = newer
    server:start():wait_leader()
  end
  server:put("/v1/node/pools", { Name = "p24" })
  server:cli({ "operator", "snapshot", "restore", "old.snap" })
  test.wait_for("the migration of the snapshot", function()
    return migrated() and not marks(server)[""]
  end)
end)

return test.run()
