--- Who gets in, on the HTTP port and on the RPC port.
local Pki = require("tests.lib.pki")
local async = require("async")
local certificate = require("tls.certificate")
local cluster = require("tests.lib.cluster")
local der = require("tls.der")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local issue = require("tls.issue")
local net = require("net")
local registry = require("tls.registry")
local schema = require("schema")
local sdk = require("sdk")
local tables = require("util.tables")
local test = require("tests.lib.test")
local tls = require("net.tls")
local Channel = require("net.rpc.channel")
require("api")

local function ask(agent, options)
  local client <close>, problem = sdk.connect(tables.merge({ address = agent.address }, options))
  if not client then
    return nil, problem
  end
  return client.Status.Leader()
end

--- Connects to the RPC port; with a certificate and key, over TLS.
local function dial(agent, cert, key)
  local connection = assert(net.dial(agent.ip .. ":4647"))
  test.cleanup(function()
    connection:close()
  end)
  if cert then
    connection:send("\4")
    local material = assert(registry.open({ ca_file = cert, cert_file = key and cert, key_file = key }))
    if not tls.connect(connection, "server.global.nomad", { material = material, skip_verify = true }) then
      connection:close()
    end
  end
  return connection
end

--- The error text of a call, which is empty after a success; nil if the connection was refused.
local function call(connection, method, request)
  local channel = Channel.new(connection)
  local body = schema.type("RequestOptions"):pack(tables.merge({ Region = "global" }, request))
  channel:send({ ServiceMethod = method or "Status.Leader", Seq = 1 }, body, Channel.CALLS)
  local header = channel:receive_as("RPCHeader")
  return header and header.Error
end

local function is_closed_soon(connection)
  return (async.timeout(20 * duration.SECOND, function()
    repeat
    until not connection:read()
  end))
end

--- Signs what `tls cert create` would refuse, and returns the paths.
local function forge(pki, name, names, changes)
  local authority = {
    certificate = assert(der.read(pki.ca, "CERTIFICATE"))[1],
    key = assert(der.read(pki.directory .. "/nomad-agent-ca-key.pem", "PRIVATE KEY"))[1],
  }
  local request = { subject = { CN = name }, days = 1, names = { [certificate.DNS] = names } }
  local pair = assert(issue.leaf(tables.merge(request, changes), authority))
  local cert, key = pki:pair(name)
  assert(fs.write(cert, der.to_pem(pair.certificate, "CERTIFICATE")))
  assert(fs.write(key, der.to_pem(pair.key, "EC PRIVATE KEY")))
  return cert, key
end

test.case("HTTPS admits the authority's callers, and callers check the agent", function()
  local pki, foreign = Pki.new(nil, "constrained"), Pki.new()
  local server = cluster.server(pki:agent("server"))
  local function with(changes)
    return ask(server, tables.merge(pki:caller(), changes))
  end
  assert(with({}))
  assert(with({ tls_server_name = "SERVER.global.nomad" }))
  assert(not ask(server, { ca_cert = pki.ca, tls_server_name = "localhost" }), "no certificate")
  assert(not ask(server, tables.merge(foreign:caller(), { ca_cert = pki.ca })), "a foreign certificate")
  forge(pki, "old", { "cli.global.nomad" }, { from = os.time() - 2 * 86400 })
  assert(not ask(server, pki:caller("old")), "an expired certificate")
  forge(pki, "outside", { "cli.global.nomad", "example.com" })
  assert(not ask(server, pki:caller("outside")), "a name outside the constraints")

  test.fails("signed by an unknown authority", with({ ca_cert = foreign.ca }))
  assert(with({ ca_cert = foreign.ca, tls_server_name = "other", tls_skip_verify = true }))
  test.fails(
    "valid for server.global.nomad, localhost, 127.0.0.1, not other",
    with({ tls_server_name = "other" })
  )
  assert(with({ tls_server_name = "127.0.0.1" }))
  local by_address = pki:caller()
  by_address.tls_server_name = nil
  test.fails("not " .. server.ip, ask(server, by_address))
  test.fails("does not match", with({ client_key = select(2, pki:pair("client")) }))
  test.fails("HTTP request to an HTTPS server", with({ address = "http://" .. server.ip .. ":4646" }))

  local cert, key = pki:pair("cli")
  local resolve = "localhost:4646:" .. server.ip
  local curl = {
    "curl",
    "-fsS",
    "--noproxy",
    "*",
    "--cacert",
    pki.ca,
    "--cert",
    cert,
    "--key",
    key,
    "--resolve",
    resolve,
  }
  test.contains(pki:run(tables.extend(curl, { "https://localhost:4646/v1/status/leader" })).stdout, server.ip)
end)

test.case("the CLI takes its certificates from flags and from the environment", function()
  local pki = Pki.new()
  local server = cluster.server(pki:agent("server", { verify_https_client = false }))
  server.cli_env = {}
  local function status(flags, env, code)
    return server:cli(tables.extend({ "job", "status" }, flags), { env = env, code = code }).stderr
  end
  status({ "-ca-cert", pki.ca, "-tls-server-name=localhost" })
  status({ "-tls-skip-verify" })
  status({}, { NOMAD_SKIP_VERIFY = "true" })
  local directory = test.directory()
  assert(fs.write(directory .. "/ca.pem", (assert(files.read(pki.ca)):gsub("\n", "\r\n"))))
  status({}, { NOMAD_CAPATH = directory, NOMAD_TLS_SERVER_NAME = "localhost" })
  status({ "-tls-server-name=localhost" }, { SSL_CERT_FILE = pki.ca })
  test.contains(status({ "-tls-server-name=localhost" }, { NOMAD_SKIP_VERIFY = "0" }, 1), "unknown authority")
  test.contains(status({ "-ca-cert=absent.pem" }, {}, 1), "absent.pem")
end)

test.case("RPC admits servers, and the clients of its region", function()
  local pki, foreign = Pki.new(), Pki.new()
  local server = cluster.server(pki:agent("server"))
  pki:tls({ "cert", "create", "-server", "-region=east" })
  pki:tls({ "cert", "create", "-client", "-region=east" })
  local got = {
    server = call(dial(server, pki:pair("server"))),
    client = call(dial(server, pki:pair("client"))),
    distant_server = call(dial(server, pki:pair("server", "east"))),
    distant_client = call(dial(server, pki:pair("client", "east"))),
    cli = call(dial(server, pki:pair("cli"))),
    wildcard = call(dial(server, forge(pki, "wild", { "*.global.nomad" }))),
    foreign = call(dial(server, foreign:pair("server"))),
    no_certificate = call(dial(server, pki.ca)),
    plain = call(dial(server)),
  }
  test.equal(got, { server = "", client = "", distant_server = "" })
  test.equal(call(dial(server, forge(pki, "client.global.nomad", { "localhost" }))), "", "by common name")
end)

test.case("only a server may forward, and only one of the region may speak Raft", function()
  cluster.only_drover()
  local pki = Pki.new()
  local server = cluster.server(pki:agent("server"))
  pki:tls({ "cert", "create", "-server", "-region=east" })
  test.equal(call(dial(server, pki:pair("server", "east")), "Job.List", { Forwarded = true }), "")
  test.equal(call(dial(server, pki:pair("client")), "Job.List"), "")
  test.contains(call(dial(server, pki:pair("client")), "Job.List", { Forwarded = true }), "Permission denied")
  for name, method in pairs(require("api").all()) do
    if method.allow == "server" and not method.streams then
      test.contains(call(dial(server, pki:pair("client")), name), "Permission denied")
    end
  end
  local function greets(role, region)
    local connection = dial(server, pki:pair(role, region))
    connection:send("\2")
    return connection:read() ~= nil
  end
  test.equal({ greets("server"), greets("client"), greets("server", "east") }, { true, false, false })
end)

test.case(
  "without verify_server_hostname any name will do, and rpc_upgrade_mode admits plain peers",
  function()
    local pki, foreign = Pki.new(), Pki.new()
    local server =
      cluster.server(pki:agent("cli", { verify_server_hostname = false, rpc_upgrade_mode = true }))
    test.equal(call(dial(server, pki:pair("cli"))), "")
    test.equal(call(dial(server)), "")
    test.equal(call(dial(server, foreign:pair("client"))), nil)
    cluster.client(server)
    cluster.client(server, pki:agent("cli", { verify_server_hostname = false }))
  end
)

test.case("a client does not take another client for its server", function()
  cluster.only_drover()
  local pki = Pki.new()
  local impostor = cluster.server(pki:agent("client", { verify_server_hostname = false }))
  local base = cluster.block(
    "client",
    "enabled = true",
    'network_interface = "lo"',
    ('servers = ["%s"]'):format(impostor.ip)
  )
  local client = cluster.agent('log_level = "debug"\n' .. base, pki:agent("client")):start()
  test.wait_for("the refusal", function()
    return client:log():find("not server.global.nomad", 1, true)
  end)
  test.equal(impostor:get("/v1/nodes"), {})
end)

test.case("garbage, silence and crowds close only their own connections", function()
  local pki = Pki.new()
  local limits =
    'limits {\nhttps_handshake_timeout = "1s"\nrpc_handshake_timeout = "1s"\nrpc_max_conns_per_client = 30\n}'
  local server = cluster.server(pki:agent("server", nil, { config = pki:block("server") .. limits }))
  local kept = dial(server, pki:pair("client"))
  kept:send(Channel.CALLS)
  math.randomseed(7)
  local attempts = {}
  for _, port in ipairs({ 4646, 4647 }) do
    for _, start in ipairs({ "", "\22", "\22\3\3\0\200", "\22\3\1\0\90\1\0\0\86\3\3", "\22\3\3\255\255" }) do
      for _, length in ipairs({ 0, 300 }) do
        attempts[#attempts + 1] = function()
          local connection <close> = assert(net.dial(server.ip .. ":" .. port))
          local noise = (" "):rep(length):gsub(".", function()
            return string.char(math.random(0, 255))
          end)
          connection:send((port == 4647 and start ~= "" and "\4" or "") .. start .. noise)
          assert(is_closed_soon(connection), "it stays open")
        end
      end
    end
  end
  async.all(attempts)
  local tampered = dial(server, pki:pair("client"))
  tampered.socket:write("\23\3\3\0\40" .. ("x"):rep(40))
  assert(is_closed_soon(tampered), "a forged record")
  local admitted = 0
  while admitted < 40 and call(dial(server, pki:pair("client"))) do
    admitted = admitted + 1
  end
  assert(admitted > 0 and admitted < 30, admitted .. " connections were admitted")
  local channel = Channel.new(kept)
  channel:send({ ServiceMethod = "Status.Leader", Seq = 1 }, "\x80")
  test.equal(channel:receive_as("RPCHeader").Error, "")
  assert(ask(server, pki:caller()))
end)

test.case("the cipher suites and the oldest version are kept to", function()
  local pki = Pki.new()
  local suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
  local server =
    cluster.server(pki:agent("server", { tls_cipher_suites = suite, verify_https_client = false }))
  local function offer(version, cipher, code)
    pki:run({ "openssl", "s_client", "-connect", server.ip .. ":4646", version, "-cipher", cipher }, code)
  end
  offer("-tls1_2", "ECDHE-ECDSA-AES256-GCM-SHA384")
  offer("-tls1_2", "ECDHE-ECDSA-AES128-GCM-SHA256", 1)
  offer("-tls1_1", "ALL:@SECLEVEL=0", 1)
end)

test.case("an agent with bad material does not start, and says why", function()
  cluster.only_drover()
  local pki = Pki.new()
  for reason, changes in pairs({
    ["absent.pem: No such file"] = { ca_file = "absent.pem" },
    ["ca_file must be set"] = { ca_file = "" },
    ["does not match the certificate"] = { key_file = select(2, pki:pair("cli")) },
    ["holds no private key"] = { key_file = pki.ca },
    ['unsupported TLS cipher "RC4"'] = { tls_cipher_suites = "RC4" },
    ["no cipher suite suits an ECDSA key"] = { tls_cipher_suites = "TLS_RSA_WITH_AES_128_GCM_SHA256" },
    ["tls.tls_min_version is not supported"] = { tls_min_version = "tls10" },
  }) do
    local agent = cluster.agent("", pki:agent("server", changes, { args = { "-dev" } })):spawn()
    test.equal(agent.process:wait(), 1)
    test.contains(agent:log(), reason)
  end
end)

return test.run()
