--- Clusters over TLS, and what SIGHUP does to them.
local Pki = require("tests.lib.pki")
local async = require("async")
local cluster = require("tests.lib.cluster")
local der = require("tls.der")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local registry = require("tls.registry")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")
local tls = require("net.tls")

--- Whether the agent shows the authority's certificate for that role, to a caller of that authority.
local function serves(agent, pki, role)
  local cert, key = pki:pair("cli")
  local material = assert(registry.open({ ca_file = pki.ca, cert_file = cert, key_file = key }))
  local connection <close> = tls.dial(agent.ip .. ":4646", { material = material, any_name = true })
  local wanted = assert(der.read(pki:pair(role), "CERTIFICATE"))[1]
  return connection ~= nil and connection.tls:chain():sub(-#wanted) == wanted
end

--- Reloads with a new `tls` block, or with none, and waits until HTTP shows it.
local function reload(agent, pki, role, changes)
  agent:configure(pki and pki:block(role, changes) or "")
  agent:signal("SIGHUP")
  agent.tls = pki and pki:caller()
  agent:connect()
  test.wait_for(agent.name .. " to reload", function()
    return (not pki or serves(agent, pki, role)) and agent:get("/v1/agent/self")
  end)
end

local written = 0

--- A write through each server reaches all the others.
local function replicates(group)
  for _, server in ipairs(group) do
    written = written + 1
    test.wait_for("a write through " .. server.name, function()
      return server:put("/v1/jobs", servers.idle_job("job" .. written))
    end)
    for _, other in ipairs(group) do
      test.wait_for("the write on " .. other.name, function()
        return other:get(("/v1/job/job%d?stale"):format(written))
      end)
    end
  end
end

local function elections(group)
  local count = 0
  for _, server in ipairs(group) do
    count = count + select(2, server:log():gsub("cluster leadership acquired", ""))
  end
  return count
end

--- Keeps writing for longer than connections from before a reload are kept.
local function outlast_old_connections(group)
  async.timeout(1500 * duration.MILLISECOND, function()
    while true do
      replicates(group)
      async.sleep(50 * duration.MILLISECOND)
    end
  end)
end

local function start_task(server)
  server:run(
    cluster.job("web", cluster.group("g", cluster.task("t", "echo $$ >> $DIR/pids; exec sleep 600")))
  )
  local id = server:wait_allocs("web", "running")[1].ID
  test.wait_for("the task", function()
    return server:lines("pids")[1]
  end)
  return function()
    test.wait_for("the task's files", function()
      return server:get("/v1/client/fs/ls/" .. id)
    end, 60)
    test.equal(#server:lines("pids"), 1)
    assert(cluster.is_running(server:lines("pids")[1]), "the task has ended")
  end
end

test.case("a cluster moves to another authority, and keeps its leader and its tasks", function()
  local old, new = Pki.new(), Pki.new()
  local group = cluster.servers(3, old:agent("server"))
  local client = cluster.client(group, old:agent("client"))
  servers.wait_peers(cluster.leader(group), group)
  local check_task, before = start_task(group[1]), elections(group)
  local both = group[1]:write("both.pem", files.read(old.ca) .. files.read(new.ca))
  for _, step in ipairs({ { old, both }, { new, both }, { new, new.ca } }) do
    for _, agent in ipairs({ client, table.unpack(group) }) do
      reload(agent, step[1], agent == client and "client" or "server", { ca_file = step[2] })
    end
    outlast_old_connections(group)
  end
  check_task()
  if cluster.subject == "drover" then
    test.equal(elections(group), before)
  end
  group[1].tls = tables.merge(old:caller(), { ca_cert = new.ca })
  group[1]:connect()
  assert(not group[1].client.Status.Leader(), "the old authority is still trusted")
end, 240)

test.case("a cluster turns TLS on and off by way of rpc_upgrade_mode", function()
  local pki, group = Pki.new(), cluster.servers(3)
  local client = cluster.client(group)
  servers.wait_peers(cluster.leader(group), group)
  local check_task, before = start_task(group[1]), elections(group)
  local function all_reload(with, changes)
    for _, server in ipairs(group) do
      reload(server, with, "server", changes)
    end
    outlast_old_connections(group)
  end
  local function wait_tls_enabled(wanted)
    test.wait_for("TLSEnabled", function()
      -- Nomad's client does not tell of it after a reload.
      return cluster.subject == "nomad" or group[1]:get("/v1/node/" .. client.node_id).TLSEnabled == wanted
    end, 60)
    check_task()
  end
  all_reload(pki, { rpc_upgrade_mode = true })
  wait_tls_enabled(false)
  reload(client, pki, "client")
  all_reload(pki)
  wait_tls_enabled(true)
  all_reload(pki, { rpc_upgrade_mode = true })
  reload(client)
  all_reload(nil)
  wait_tls_enabled(false)
  if cluster.subject == "drover" then
    test.equal(elections(group), before)
  end
end, 240)

test.case("a server whose authority is no longer trusted is cut off", function()
  cluster.only_drover()
  local old, new = Pki.new(), Pki.new()
  local group = cluster.servers(3, old:agent("server"))
  local leader = cluster.leader(group)
  servers.wait_peers(leader, group)
  local left_out = servers.without(group, leader)[1]
  local rest = servers.without(group, left_out)
  for _, server in ipairs(rest) do
    reload(server, new, "server")
  end
  test.wait_for("it to lose the leader", function()
    return left_out:http("GET", "/v1/jobs?stale").headers["x-nomad-knownleader"] == "false"
  end)
  local large = servers.idle_job("large")
  for version = 1, 12 do
    large.Job.Meta = { filler = tostring(version):rep(500000) }
    test.wait_for("a large write", function()
      return rest[1]:put("/v1/jobs", large)
    end)
  end
  test.equal(left_out:http("GET", "/v1/job/large?stale").status, 404)
  reload(left_out, new, "server")
  test.wait_for("it to catch up", function()
    return left_out:get("/v1/job/large?stale").Meta.filler == large.Job.Meta.filler
  end)
end)

test.case("a bad file keeps the old material, and a good one at the same path replaces it", function()
  local pki = Pki.new()
  local paths = { cert_file = pki.directory .. "/cert.pem", key_file = pki.directory .. "/key.pem" }
  local function install(cert, key)
    assert(fs.write(paths.cert_file, assert(files.read(cert))))
    assert(fs.write(paths.key_file, assert(files.read(key))))
  end
  install(pki:pair("server"))
  local server = cluster.server(pki:agent("server", paths))
  for reason, pair in
    pairs(cluster.subject == "drover" and {
      ["does not match"] = { pki:pair("client"), (select(2, pki:pair("server"))) },
      ["holds no certificate"] = { server:write("junk", "junk"), paths.key_file },
      ["block 1 is damaged"] = { server:write("short", files.read(pki.ca):sub(1, 200)), paths.key_file },
    } or {})
  do
    install(table.unpack(pair))
    server:signal("SIGHUP")
    test.wait_for(reason, function()
      return server:log():find(reason, 1, true)
    end)
    assert(serves(server, pki, "server"), reason)
  end
  install(pki:pair("client"))
  server:signal("SIGHUP")
  test.wait_for("the new certificate", function()
    return serves(server, pki, "client")
  end)
end)

test.case("changed files are taken up with no signal, and a metric says when each expires", function()
  cluster.only_drover("Nomad needs the signal")
  local old, new, directory = Pki.new(), Pki.new(), test.directory()
  local paths =
    { ca_file = directory .. "/ca", cert_file = directory .. "/cert", key_file = directory .. "/key" }
  local function install(ca, cert, key)
    for name, source in pairs({ ca_file = ca, cert_file = cert, key_file = key }) do
      assert(fs.write(paths[name], assert(files.read(source))))
    end
  end
  install(old.ca, old:pair("server"))
  local server = cluster.server(old:agent("server", paths))
  install(nil, (new:pair("server")))
  test.wait_for("a complaint", function()
    return server:log():find("a changed certificate is not used.*does not match")
  end)
  assert(serves(server, old, "server"))
  install(new.ca, new:pair("server"))
  test.wait_for("the new certificate", function()
    return serves(server, new, "server")
  end)
  assert(not pcall(server.get, server, "/v1/agent/self"), "a connection outlived its authority")
  server.tls = new:caller()
  server:connect()
  local days = {}
  for _, gauge in ipairs(server:get("/v1/metrics").Gauges) do
    if gauge.Name == "drover.tls.expiry_timestamp_seconds" then
      days[gauge.Labels.file] = math.floor((gauge.Value - os.time()) / 86400 + 0.5)
    end
  end
  test.equal(days, { [paths.ca_file] = 1825, [paths.cert_file] = 365 })
end)

test.case("servers of two regions know each other by their regions' names", function()
  local pki = Pki.new()
  pki:tls({ "cert", "create", "-server", "-region=away" })
  local cert, key = pki:pair("server", "away")
  local config = 'region = "away"\n' .. pki:block("server", { cert_file = cert, key_file = key })
  local home, away =
    cluster.server(pki:agent("server")), cluster.server(pki:agent("server", nil, { config = config }))
  home:cli({ "server", "join", away.ip .. ":4648" })
  test.wait_for("a write in the other region", function()
    return home:put("/v1/jobs?region=away", servers.idle_job("far"))
  end)
  test.equal({ #home:get("/v1/jobs"), #away:get("/v1/jobs") }, { 0, 1 })
end)

return test.run()
