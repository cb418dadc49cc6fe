--- Tasks' tokens and secrets, from a real Vault.
local Reader = require("tests.lib.reader")
local Vault = require("tests.lib.vault")
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local duration = require("util.duration")
local files = require("util.files")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task, template =
  cluster.block, cluster.group, cluster.job, cluster.task, Vault.template

local NOOP = 'change_mode = "noop"'

--- A job whose task notes each start, with `$VAULT_TOKEN` and `$SEEN`, and each SIGUSR1.
local function run(agent, name, ...)
  local script =
    "trap 'echo signal >> $DIR/NAME' USR1; echo \"$VAULT_TOKEN$SEEN\" >> $DIR/NAME; while :; do sleep 600 & wait; done"
  agent:run(job(name, group("g", task("t", script:gsub("NAME", name), ...))))
end

local function line(agent, name, number)
  return test.wait_for(("line %d of %s"):format(number, name), function()
    return agent:lines(name)[number]
  end)
end

local function file(agent, name, path)
  return (files.read(("%s/alloc/%s/t/%s"):format(agent.data_dir, agent:allocs(name)[1].ID, path)))
end

local function state(agent, name)
  return agent:allocs(name)[1].TaskStates.t
end

local function start(period)
  local vault = Vault.start()
  local agent = cluster.dev({ config = vault:config() })
  vault:trust(agent, period)
  return vault, agent
end

test.case("a task logs in, its token is renewed, and a new one has the effect that it asks for", function()
  local vault, agent = start("4s")
  vault:role("brief", { token_ttl = "4s", token_max_ttl = "5s" })
  vault:role("batch", { token_type = "batch", token_ttl = "1h" })
  local own = block("identity", 'name = "vault_default"', 'aud = ["vault.io"]', 'ttl = "2h"', "file = true")
  local child = template(
    '{{ with secret "auth/token/create" "ttl=4s" }}SEEN=:{{ .Auth.ClientToken }}{{ end }}',
    "secrets/env",
    "env = true"
  )
  run(agent, "restart", block("vault"), child)
  run(agent, "signal", block("vault", 'change_mode = "signal"', 'change_signal = "SIGUSR1"'), own)
  run(agent, "capped", block("vault", 'role = "brief"'))
  run(agent, "hidden", block("vault", 'role = "batch"', "env = false", "disable_file = true"))
  run(agent, "expiring", block("vault", "allow_token_expiration = true"))

  line(agent, "restart", 1)
  local attributes = agent:get("/v1/node/" .. agent.node_id).Attributes
  local stored = agent:get("/v1/job/restart").TaskGroups[1]
  test.equal(stored.Constraints, {
    { LTarget = "${attr.vault.version}", Operand = "semver", RTarget = ">= 0.6.1" },
    { LTarget = "${attr.nomad.version}", Operand = "semver", RTarget = ">= 1.7.0-a" },
  })
  local default =
    json.decode([[{ "Name": "vault_default", "Audience": ["vault.io"], "TTL": 3600000000000, "Env": false,
    "File": false, "Filepath": "", "ChangeMode": "", "ChangeSignal": "", "ServiceName": "" }]])
  test.equal(stored.Tasks[1].Identities, { default })
  test.equal(agent:get("/v1/job/signal").TaskGroups[1].Tasks[1].Identities, {
    tables.merge(default, { TTL = 2 * duration.HOUR, File = true }),
  })
  test.equal({
    attributes["vault.version"],
    attributes["vault.accessible"],
    attributes["plugins.secrets.vault.version"],
  }, { "1.21.4", "true", "1.0.0" })

  local token, leased = line(agent, "restart", 1):match("(.*):(.*)")
  local signalled, expiring = line(agent, "signal", 1), line(agent, "expiring", 1)
  test.equal(file(agent, "restart", "secrets/vault_token"), token)
  test.equal({ line(agent, "hidden", 1), file(agent, "hidden", "secrets/vault_token") }, { "" })
  local payload = file(agent, "signal", "secrets/nomad_vault_default.jwt")
    :match("%.(.*)%.")
    :gsub("[-_]", { ["-"] = "+", _ = "/" })
  local claims = json.decode(assert(crypto.from_base64(payload .. ("="):rep(-#payload % 4))))
  test.equal(claims.extra_claims, { place = "global:signal:dc1:default:${other}" })

  test.wait_for("a token that is not renewed to expire", function()
    return not vault:accepts(expiring)
  end)
  assert(line(agent, "capped", 2) ~= line(agent, "capped", 1), "a token at its max_ttl is replaced")
  assert(vault:accepts(token) and vault:accepts(leased), "the token and its lease outlive their terms")
  test.equal({ #agent:lines("restart"), #agent:lines("expiring"), #agent:lines("hidden") }, { 1, 1, 1 })

  vault:api("POST", "auth/token/revoke", { token = token })
  vault:api("POST", "auth/token/revoke", { token = signalled })
  test.equal(line(agent, "signal", 2), "signal")
  assert(vault:accepts(file(agent, "signal", "secrets/vault_token")), "the file has the new token")
  test.equal(state(agent, "signal").Restarts, 0)
  local fresh, leased_anew = line(agent, "restart", 2):match("(.*):(.*)")
  if agent.kind == "drover" then -- Nomad's template may see the revocation first
    assert(
      vault:accepts(fresh) and vault:accepts(leased_anew),
      "one restart brings the token and a new lease"
    )
    test.wait_for("the event", function()
      return tables.find(state(agent, "restart").Events, "DisplayMessage", "Vault: new Vault token acquired")
    end)
  end
end)

local RENDERED = {
  {
    '{{ with secret "secret/data/a" }}{{ .Data.data }} {{ .LeaseDuration }} {{ .Renewable }} {{ .Auth }} {{ .Warnings }}{{ end }}',
    "map[b:true f:1.5 n:12345678901 o:map[k:v] p:second] 0 false <nil> []",
  },
  {
    '{{ with secret "secret/a" }}{{ .Data.metadata.version }}{{ end }} {{ (secret "/secret/a?version=1").Data.data.p }}',
    "2 first",
  },
  {
    '{{ with secret "old/a" }}{{ .Data }} {{ .LeaseDuration }} {{ index .Data "p" }}{{ end }}',
    "map[p:plain ttl:1h] 3600 plain",
  },
  {
    '{{ secrets "secret/" }} {{ secrets "secret/metadata/d" }} {{ secrets "old/none" }} {{ secrets "" }}',
    "[a d/] [e] [] []",
  },
  {
    '{{ with secret "auth/token/create" "ttl=1h" }}{{ .Auth.Policies }} {{ .Auth.LeaseDuration }}{{ end }}',
    "[default tasks] 3600",
  },
  {
    '{{ with secret "secret/d/e" "a=b" }}{{ .Data.version }}{{ end }}|{{ with secret "old/w" "a=b=c" " d = e " }}?{{ end }}',
    "2|",
  },
  { '{{ env "VAULT_TOKEN" | sprig_trunc 4 }}', "hvs." },
}

test.case("templates and secret blocks read, write and list, and follow what changes", function()
  local vault, agent = start()
  vault:api("POST", "secret/data/a", { data = { p = "first" } })
  vault:api(
    "POST",
    "secret/data/a",
    { data = { p = "second", n = 12345678901, f = 1.5, o = { k = "v" }, b = true } }
  )
  vault:api("POST", "secret/data/d/e", { data = { p = "x" } })
  vault:api("POST", "sys/mounts/old", { type = "kv" })
  vault:api("POST", "old/a", { p = "plain", ttl = "1h" })
  vault:api("POST", "old/brief", { p = "before", ttl = "1s" })
  vault:api("POST", "sys/mounts/pki", { type = "pki" })
  local root =
    vault:api("POST", "pki/root/generate/internal", { common_name = "root", key_type = "ec", ttl = "100h" })
  vault:api("POST", "pki/roles/any", { allow_any_name = true, key_type = "ec", not_before_duration = "1s" })

  local blocks = {}
  for number, case in ipairs(RENDERED) do
    blocks[number] = template(case[1], "local/" .. number, NOOP)
  end
  run(agent, "all", block("vault"), table.unpack(blocks))
  local function secret(name, path, engine)
    local config = engine and block("config", ("engine = %q"):format(engine)) or ""
    return block(("secret %q"):format(name), 'provider = "vault"', ("path = %q"):format(path), config)
  end
  run(
    agent,
    "blocks",
    block("vault", "env = false"),
    secret("a", "secret/data/a", "kv_v2")
      .. secret("b", "old/a", "kv_v1")
      .. secret("c", "old/a")
      .. secret("d", "secret/a"),
    block("env", 'SEEN = "${secret.a.p} ${secret.a.n} ${secret.b.p} ${secret.c.p} ${secret.d.p}"')
  )
  run(
    agent,
    "follows",
    block("vault", "env = false"),
    template('SEEN={{ (secret "old/brief").Data.p }}', "local/env", "env = true")
  )
  local issue = '{{ with pkiCert "pki/issue/any" "common_name=web" "ttl=%s" }}{{ .%s }}{{ end }}'
  run(
    agent,
    "pki",
    block("vault"),
    template(issue:format("1h", "Cert"), "secrets/cert") .. template(issue:format("1h", "Key"), "secrets/key"),
    template(issue:format("1h", "CA"), "secrets/ca")
      .. template(issue:format("4s", "Cert"), "secrets/brief", NOOP)
  )

  line(agent, "all", 1)
  for number, case in ipairs(RENDERED) do
    test.equal(file(agent, "all", "local/" .. number), case[2], case[1])
  end
  test.equal(vault:api("GET", "old/w").data, { a = "b=c", d = "e" })
  test.equal(vault:api("GET", "secret/data/d/e").data.data, { a = "b" })
  -- With no engine Nomad takes kv_v1, though its manual says kv_v2.
  test.equal(
    line(agent, "blocks", 1),
    "second 12345678901 plain plain " .. (agent.kind == "drover" and "second" or "${secret.d.p}")
  )

  test.equal(line(agent, "follows", 1), "before")
  vault:api("POST", "old/brief", { p = "after", ttl = "1s" })
  test.equal(line(agent, "follows", 2), "after")

  line(agent, "pki", 1)
  test.equal(file(agent, "pki", "secrets/ca"), root.data.certificate .. "\n")
  local brief = file(agent, "pki", "secrets/brief")
  test.wait_for("a new certificate", function()
    return file(agent, "pki", "secrets/brief") ~= brief
  end)
  if agent.kind == "drover" then -- Nomad issues one for each file, though its manual says that they share
    local secrets = ("%s/alloc/%s/t/secrets/"):format(agent.data_dir, agent:allocs("pki")[1].ID)
    assert(require("tls.registry").open({
      ca_file = secrets .. "ca",
      cert_file = secrets .. "cert",
      key_file = secrets .. "key",
    }))
  end
end)

test.case("a restart of the agent keeps the token and the leases, and goes on renewing them", function()
  cluster.only_drover("Nomad issues leased secrets anew")
  local vault = Vault.start()
  local agent = cluster.single({ config = vault:config() })
  vault:trust(agent, "6s")
  local child = '{{ with secret "auth/token/create" "ttl=6s" }}SEEN=:{{ .Auth.ClientToken }}{{ end }}'
  run(agent, "web", block("vault"), template(child, "secrets/env", "env = true"))
  local token, leased = line(agent, "web", 1):match("(.*):(.*)")
  agent:wait_allocs("web", "running")
  agent:kill()
  local function renewed(secret)
    return vault:api("POST", "auth/token/lookup", { token = secret }).data.expire_time
  end
  local before = { [token] = renewed(token), [leased] = renewed(leased) }
  agent:start():wait_ready()
  for secret, expiry in pairs(before) do
    test.wait_for("a renewal", function()
      return renewed(secret) ~= expiry
    end)
  end
  test.contains(
    agent:cli({ "alloc", "exec", agent:allocs("web")[1].ID, "env" }, { stdin = "" }).stdout,
    "VAULT_TOKEN=" .. token
  )
  test.equal(#agent:lines("web"), 1)

  agent:stop()
  vault:api("POST", "auth/token/revoke", { token = token })
  agent:start()
  token, leased = line(agent, "web", 2):match("(.*):(.*)")
  assert(
    vault:accepts(token) and vault:accepts(leased),
    "a token that ended meanwhile is replaced, with its leases"
  )
end)

test.case("a secret's lease is renewed, and the secret is fetched again once that is revoked", function()
  local vault, agent = start()
  vault:api("POST", "sys/mounts/leased", { type = "kv", options = { leased_passthrough = "true" } })
  vault:api("POST", "leased/a", { p = "x", ttl = "4s" })
  run(
    agent,
    "web",
    block("vault", "env = false"),
    template('SEEN={{ (secret "leased/a").LeaseID }}', "local/env", "env = true")
  )
  local id, renewals = line(agent, "web", 1), {}
  test.wait_for("two renewals", function()
    renewals[tostring(vault:api("PUT", "sys/leases/lookup", { lease_id = id }).data.expire_time)] = true
    return tables.keys(renewals)[3]
  end)
  test.equal(#agent:lines("web"), 1)
  vault:api("PUT", "sys/leases/revoke", { lease_id = id, sync = true })
  vault:api("PUT", "sys/leases/lookup", { lease_id = line(agent, "web", 2) })
end)

--- A driver that, like one that pulls an image, takes its time: it starts nothing until the file `go` is there.
local SLOW = [[return { name = "slow", api = 1, kind = "driver", task_config = {}, hooks = {
  command = function(task)
    drover.run({ "sh", "-c", 'echo "$1" >> DIR/pulls; until [ -e DIR/go ]; do sleep 0.05; done', "-", task.env.VAULT_TOKEN })
    return { args = { "/bin/sh", "-c", "echo $VAULT_TOKEN >> DIR/starts; exec sleep 600" } }
  end } }]]

test.case("a token that is replaced while its task is starting has its effect once that runs", function()
  cluster.only_drover("the driver is a plugin in Lua")
  local vault, home, plugins = Vault.start(), test.directory(), test.directory()
  assert(files.replace(plugins .. "/slow.lua", (SLOW:gsub("DIR", home))))
  local agent = cluster.dev({ config = vault:config() .. ("plugin_dir = %q"):format(plugins) })
  vault:trust(agent, "2s")
  agent:run(job("web", group("g", block('task "t"', 'driver = "slow"', block("config"), block("vault")))))
  local first = test.wait_for("the driver", function()
    return files.read(home .. "/pulls"):match("(.-)\n")
  end)
  vault:api("POST", "auth/token/revoke", { token = first })
  test.wait_for("a new token", function()
    return file(agent, "web", "secrets/vault_token") ~= first
  end)
  assert(files.replace(home .. "/go", ""))
  test.wait_for("a run with a good token", function()
    return vault:accepts(files.read(home .. "/starts"):match("([^\n]+)\n$"))
  end)
end)

test.case("setup vault makes what a job needs, can be repeated, and can be undone", function()
  cluster.only_drover("Nomad words it otherwise")
  local vault, agent = Vault.start(true), cluster.single():wait_leader()
  local uses = job("web", group("g", task("t", nil, block("vault"))))
  test.contains(
    agent:cli({ "job", "run", "-" }, { stdin = uses, code = 1 }).stderr,
    'Vault "default" not enabled but used in the job'
  )

  local env = { VAULT_ADDR = vault.address, VAULT_TOKEN = vault.token, VAULT_CACERT = vault.ca_file }
  local function setup(args, options)
    local result = agent:cli(
      { "setup", "vault", table.unpack(args) },
      tables.merge({ env = env, program = cluster.DROVER }, options)
    )
    return result.stdout .. result.stderr
  end
  local keys = "-jwks-url=" .. agent.address .. "/.well-known/jwks.json"
  test.contains(
    setup({ "-y" }, { env = tables.merge(env, { VAULT_TOKEN = "wrong" }), code = 1 }),
    "permission denied"
  )
  test.contains(setup({ "-y", keys .. "x" }, { code = 1 }), "Vault answered 400 to auth/jwt-nomad/config")
  test.contains(setup({ keys }, { stdin = "y\ny\nn\n", code = 1 }), "The setup is incomplete")
  local page = Reader.open("docs/vault.md", "Setting up", agent)
  page.env.VAULT_CACERT, page.stdin = vault.ca_file, ("y\n"):rep(9)
  page:run("export", { ["https://vault.example.com:8200"] = vault.address, ["..."] = vault.token })
  local said = page:run("setup vault", { ["https://drover.example.com:4646"] = agent.address })
  test.contains(said, 'Created the role "nomad-workloads"')
  assert(not setup({ "-y", keys }):find("Created"))
  test.contains(setup({ "-check" }), "is ready")

  agent:stop()
  agent:configure(vault:config():gsub("default_identity %b{}", ""))
  agent:start():wait_ready()
  test.contains(
    agent:cli({ "job", "run", "-detach", "-" }, { stdin = uses }).stdout,
    "the task cannot log in"
  )
  test.contains(
    agent:wait_allocs("web", "failed")[1].TaskStates.t.Events[3].DisplayMessage,
    'no identity named "vault_default"'
  )
  assert(setup({ "-check" }):find("\nweb +default +service"))
  test.equal(json.decode(setup({ "-check", "-json" })).JobsWithoutVaultIdentity[1].ID, "web")

  agent:configure(vault:config())
  agent:signal("SIGHUP")
  test.wait_for("the default identity", function()
    return not agent:cli({ "job", "validate", "-" }, { stdin = uses }).stdout:find("cannot log in")
  end)
  vault:api("POST", "secret/data/default/reader/db", { data = { p = "sesame" } })
  run(
    agent,
    "reader",
    block("vault", "env = false"),
    template('SEEN={{ (secret "secret/default/reader/db").Data.data.p }}', "local/env", "env = true")
  )
  test.equal(line(agent, "reader", 1), "sesame")

  test.contains(setup({ "-destroy" }, { stdin = "y\nn\n", code = 1 }), "Nothing was removed")
  test.contains(setup({ "-y", "-destroy" }), 'Removed the auth method "jwt-nomad"')
  test.contains(setup({ "-y", "-destroy" }), "nothing to remove")
end)

test.case("-dev-vault needs no other setting, and a bad address stops a client from starting", function()
  local vault = cluster.dev({ args = { "-dev-vault" } }):get("/v1/agent/self").config.Vaults[1]
  test.equal(
    { vault.Enabled, vault.Addr, vault.DefaultIdentity.Audience, vault.DefaultIdentity.TTL },
    { true, "http://localhost:8200", { "vault.io" }, duration.HOUR }
  )
  cluster.only_drover("Nomad starts all the same")
  local agent = cluster.agent("", { args = { "-dev", "-vault-enabled", "-vault-address=nowhere" } }):spawn()
  test.equal((agent.process:wait()), 1)
  test.contains(agent:log(), 'vault "default": address must start with http:// or https://')
  agent = cluster
    .agent("", { args = { "-dev", "-vault-enabled", "-vault-address=http://a:sesame@127.0.0.1" } })
    :spawn()
  test.equal({ (agent.process:wait()), (agent:log():find("sesame")) }, { 1 })
end)

return test.run()
