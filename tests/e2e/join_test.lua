--- How servers and clients find servers.
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local json = require("json")
local servers = require("tests.lib.servers")
local test = require("tests.lib.test")

local block = cluster.block

local function server_join(half, key, entry, ...)
  return block(half, block("server_join", ("%s = [%s]"):format(key, json.encode(entry)), ...))
end

test.case("exec= finds a server for a server and for a client", function()
  local first = cluster.server()
  local script = first:write("servers", ("#!/bin/sh\necho 127.0.9.9 %s\n"):format(first.ip))
  assert(fs.chmod(script, tonumber("755", 8)))
  local second = cluster.joining_server(
    3,
    {},
    { config = server_join("server", "retry_join", "exec=" .. script) }
  )
  servers.wait_peers(second:start(), { first, second })
  local client = cluster.agent(block("client", "enabled = true", 'network_interface = "lo"'), {
    config = server_join("client", "retry_join", "exec=" .. script),
  })
  client:start()
  test.wait_for("the node", function()
    return first:get("/v1/nodes")[1].Name == client.name
  end, 60)
end)

test.case("a client that has lost all its servers searches again", function()
  cluster.only_drover("Nomad's client searches only at its start")
  local old, new = cluster.server(), cluster.server()
  local config =
    server_join("client", "retry_join", "exec=cat " .. old:write("list", old.ip), 'retry_interval = "50ms"')
  local client =
    cluster.agent(block("client", "enabled = true", 'network_interface = "lo"'), { config = config }):start()
  for _, server in ipairs({ old, new }) do
    old:write("list", server.ip)
    test.wait_for("the node on " .. server.name, function()
      return server:get("/v1/nodes")[1].Name == client.name
    end)
    server:kill()
  end
end)

test.case("retry_join waits for a name whose server starts later", function()
  local config = server_join("server", "retry_join", "localhost:5648", 'retry_interval = "1s"')
  local early = cluster.joining_server(3, {}, { config = config }):start()
  local late = cluster.server({
    config = block("addresses", 'serf = "0.0.0.0"') .. block("ports", "serf = 5648"),
  })
  servers.wait_members(early, { late }, "alive")
end)

test.case("an agent ends if start_join fails, or retry_join does retry_max times", function()
  local limited = { "retry_join", "127.0.9.9", "retry_max = 2", 'retry_interval = "50ms"' }
  for _, agent in ipairs({
    cluster.joining_server(3, {}, { config = server_join("server", "start_join", "127.0.9.9") }),
    cluster.joining_server(3, {}, { config = server_join("server", table.unpack(limited)) }),
    cluster.agent(block("client", "enabled = true", 'network_interface = "lo"'), {
      config = server_join("client", table.unpack(limited)),
    }),
  }) do
    test.equal(agent:spawn().process:wait(), 1)
    test.contains(agent:log(), "127.0.9.9")
  end
end)

test.case("start_join and the join route take several addresses", function()
  local first = cluster.server()
  local second = cluster
    .joining_server(3, {}, { config = server_join("server", "start_join", first.ip) })
    :start()
  servers.wait_members(first, { second }, "alive")
  local third = cluster.joining_server(3, {}):start()
  local reply =
    third:put(("/v1/agent/join?address=%s&address=127.0.9.9&address=%s"):format(first.ip, second.ip))
  test.equal({ reply.num_joined, reply.error }, { 2, "" })
  test.equal(third:http("PUT", "/v1/agent/join").status, 400)
end)

test.case("node config gives a client its servers, if one of them answers", function()
  local server = cluster.server()
  local client = cluster.agent(block("client", "enabled = true", 'network_interface = "lo"')):start()
  client:cli({ "node", "config", "-update-servers", "127.0.9.9" }, { code = 1 })
  client:cli({ "node", "config", "-update-servers", server.ip })
  test.equal(client:cli({ "node", "config", "-servers" }).stdout, server.ip .. ":4647\n")
  test.wait_for("the node", function()
    return server:get("/v1/nodes")[1].Name == client.name
  end, 60)
  test.equal(server:http("PUT", "/v1/agent/servers?address=" .. server.ip).status, 501)
end)

return test.run()
