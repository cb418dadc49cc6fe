--- Root keys: rotation, removal, how they spread, and how they are kept.
local cluster = require("tests.lib.cluster")
local keyring = require("tests.lib.keyring")
local process = require("process")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, KEYRING, VARIABLE = cluster.block, keyring.PATH, keyring.VARIABLE

test.case("keys are rotated, published ahead, and removed once nothing uses them", function()
  local agent = cluster.server({ config = block("server", 'oidc_issuer = "https://example.test/"') })
  test.equal(
    agent:get("/.well-known/openid-configuration").jwks_uri,
    "https://example.test/.well-known/jwks.json"
  )
  local first = keyring.active(agent)
  agent:put("/v1/var/app", VARIABLE)
  test.contains(keyring.command(agent, { "remove", "-force", first }, 1), "active root key cannot be deleted")
  test.contains(keyring.command(agent, { "rotate" }, 1), "-prepublish")
  assert(
    keyring.command(agent, { "rotate", "-now" }):find("^Key +State +Create Time +Publish Time\n%x+  active ")
  )
  local second = keyring.active(agent)
  test.equal(keyring.states(agent), { [first] = "inactive", [second] = "active" })
  test.contains(keyring.command(agent, { "list", "-verbose" }), first .. "  inactive")
  test.contains(keyring.command(agent, { "remove", first }, 1), "root key in use")
  test.contains(keyring.command(agent, { "remove", "none" }, 1), "root key not found")

  keyring.command(agent, { "rotate", "-prepublish=1h" })
  local published = agent:get("/.well-known/jwks.json").keys
  test.equal({ #published, keyring.active(agent) }, { 3, second })
  for _, key in ipairs(published) do
    test.equal({ key.kty, key.alg, key.use, key.e, #key.n }, { "RSA", "RS256", "sig", "AQAB", 342 })
  end
  test.equal(
    keyring.command(agent, { "remove", "-force", first }),
    ("Removed encryption key %s\n"):format(first)
  )
  local lost = agent:http("GET", "/v1/var/app")
  test.equal(lost.status, 500)
  test.contains(lost.body, first)
  test.equal(agent:http("DELETE", "/v1/var/app").status, 204)
end)

test.case("a full rotation moves every variable, and loses no write that it meets", function()
  cluster.only_drover("Nomad gets to it at its next collection")
  local agent, big = cluster.server(), ("x"):rep(2000)
  local first = keyring.active(agent)
  for number = 1, 600 do
    agent:put("/v1/var/v" .. number, { Items = { n = tostring(number), big = big } })
  end
  local before = agent:get("/v1/var/v1")
  local rotation, writes = require("async").spawn(agent.put, agent, KEYRING .. "rotate?full"), 0
  repeat
    writes = writes + 1
    agent:put("/v1/var/v600", { Items = { n = tostring(writes) } })
  until rotation.done and keyring.states(agent)[first] == "inactive"
  keyring.command(agent, { "remove", first })
  test.equal(agent:get("/v1/var/v1"), before)
  for number = 2, 600 do
    test.equal(agent:get("/v1/var/v" .. number).Items.n, tostring(number < 600 and number or writes))
  end
end)

test.case("the leader rotates on its own, and collects the keys that nothing uses", function()
  local ages =
    'root_key_rotation_threshold = "2s"\nroot_key_gc_interval = "200ms"\nroot_key_gc_threshold = "1ms"'
  cluster.only_drover()
  local agent = cluster.server({ config = block("server", ages) })
  agent:put("/v1/var/app", VARIABLE)
  local used = keyring.active(agent)
  local upcoming = test.wait_for("a key to be published ahead", function()
    return tables.find(agent:get(KEYRING .. "keys"), "State", "prepublished").KeyID
  end)
  test.wait_for("it to be used", function()
    return keyring.active(agent) == upcoming
  end)
  test.wait_for("it to be collected", function()
    return not keyring.states(agent)[upcoming]
  end)
  test.equal(keyring.states(agent)[used], "inactive")
  keyring.wait_readable(agent)
end)

test.case("keys reach followers, a new leader, a new server and a restored cluster", function()
  local three = cluster.servers(3)
  local leader = cluster.leader(three)
  local follower = servers.without(three, leader)[1]
  follower:put(KEYRING .. "rotate")
  follower:put("/v1/var/app", VARIABLE)
  keyring.wait_readable(follower, "?stale")
  follower:cli({ "operator", "snapshot", "save", "saved" })
  leader:kill()
  keyring.wait_readable(follower)
  keyring.wait_readable(cluster.joining_server(3, { follower }):start(), "?stale")

  local fresh = cluster.server()
  fresh:cli({ "operator", "snapshot", "restore", follower.directory .. "/saved" })
  keyring.wait_readable(fresh)
  test.equal(keyring.states(fresh), keyring.states(follower))
  fresh:put("/v1/var/new", VARIABLE)
end)

test.case("with aead, no root key or item is stored in clear, but the key that seals them is", function()
  cluster.only_drover()
  local agent = cluster.server({ config = 'log_level = "trace"' })
  local id = keyring.active(agent)
  agent:put("/v1/var/app", VARIABLE)
  agent:write("snapshot.gz", agent:http("GET", "/v1/operator/snapshot").body)
  test.equal(assert(process.run({ "gunzip", agent.directory .. "/snapshot.gz" })).code, 0)
  agent:stop()
  keyring.check_sealed(agent, id, function(bytes)
    return assert(bytes:match("\xa7Wrapped[\xc4\xd9\xda]\0?\x20(" .. ("."):rep(32) .. ")"))
  end)
end)

test.case("keyring blocks that cannot be honoured are refused by name", function()
  cluster.only_drover()
  for config, text in pairs({
    [block('keyring "awskms"', "active = true")] = 'keyring "awskms": this provider is not supported',
    [block('keyring "aead"', "active = true", 'key = "x"')] = '"key" is not a setting',
    [block('keyring "aead"')] = "must have active = true, and 0 do",
    [block('keyring "transit"', "active = true", 'address = "http://127.0.0.1:8200"')] = "key_name is required",
  }) do
    local agent = cluster.joining_server(1, {}, { config = config })
    test.equal(agent:spawn().process:wait(), 1)
    test.contains(agent:log(), text)
  end
end)

return test.run()
