--- Every authority, certificate and token of a site is replaced at once.
local Consul = require("tests.lib.consul")
local Pki = require("tests.lib.pki")
local Vault = require("tests.lib.vault")
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local files = require("util.files")
local jobs = require("tests.lib.consul_jobs")
local test = require("tests.lib.test")

local block, task = cluster.block, cluster.task

local AGENT_RULES = [[
agent_prefix "" { policy = "read" }
node_prefix "" { policy = "write" }
service_prefix "" { policy = "write" }]]

--- Vault fetches the keys for identities with no certificate of its own.
local OPEN = { verify_https_client = false }

--- One whose server Vault can verify by its address.
local function authority(ip)
  local pki = Pki.empty()
  pki:tls({ "ca", "create" })
  for _, role in ipairs({ "server", "client", "cli" }) do
    pki:tls({ "cert", "create", "-" .. role, "-additional-ipaddress=" .. ip })
  end
  return pki
end

--- The settings for Consul and Vault as they are now, with a new token.
local function neighbours(consul, vault)
  local pki = consul.options.pki
  local pair = "cert_file = %q\nkey_file = %q"
  local token = ("token = %q"):format(consul:grant(AGENT_RULES).SecretID)
  return vault:config(pair:format(vault.directory .. "/client.pem", vault.directory .. "/client.key"))
    .. Consul.FINGERPRINT:gsub(",vault", "")
    .. block("consul", "ssl = true", token, ("ca_file = %q"):format(pki.ca), pair:format(pki:pair("cli")))
end

local function open_keys(consul)
  local readers = consul:put(
    "acl/policy",
    { Name = "r" .. math.random(1 << 30), Rules = 'key_prefix "" { policy = "read" }' }
  )
  consul:put("acl/token/00000000-0000-0000-0000-000000000002", { Policies = { { ID = readers.ID } } })
  consul:put("kv/round", "0")
end

test.case("drover, Consul and Vault change authorities under load, and nothing restarts", function()
  cluster.only_drover("Nomad does not reload Consul's certificates")
  local consul, vault, pki =
    Consul.start({ acl = true, pki = Pki.new() }), Vault.durable(), authority(cluster.next_ip())
  local function settings(role)
    return pki:block(role, OPEN) .. neighbours(consul, vault)
  end
  open_keys(consul)
  local server = cluster.server({ tls = pki:caller(), config = settings("server") })
  local client = cluster.client(server, { tls = pki:caller(), config = settings("client") })
  vault:trust(server, "1h", pki.ca)
  vault:api("POST", "secret/a", { round = "0", ttl = "1s" })
  local follows = jobs.template('{{ key "round" }} {{ (secret "secret/a").Data.round }}')
  server:run(jobs.of("web", jobs.service("site"), task("t", nil, block("vault"), follows)))
  local alloc, round = server:wait_allocs("web", "running")[1], 0
  local _ <close> = async.spawn(function()
    while true do
      round = round + 1
      -- Each fails for the moment in which its own certificates change.
      async.try(
        server.run,
        server,
        jobs.of("busy", jobs.service("busy", ('tags = ["%d"]'):format(round)), task("t"))
      )
      async.try(consul.put, consul, "kv/round", tostring(round))
      async.try(vault.api, vault, "POST", "secret/a", { round = tostring(round), ttl = "1s" })
      async.sleep(200 * duration.MILLISECOND)
    end
  end)
  local function carries_on()
    local since = round
    test.wait_for("fresh registrations and templates", function()
      local key, secret =
        files.read(("%s/alloc/%s/t/local/out"):format(client.data_dir, alloc.ID)):match("(%d+) (%d+)")
      local tag = consul:instances("busy")[1].Tags[1]
      return math.min(tonumber(key), tonumber(secret), tonumber(tag)) > since and consul:instances("site")[1]
    end, 60)
  end
  carries_on()

  pki = authority(server.ip)
  consul:stop()
  consul:launch({ acl = true, pki = Pki.new() })
  open_keys(consul)
  vault:kill()
  vault:rotate()
  vault:resume()
  for agent, role in pairs({ [server] = "server", [client] = "client" }) do
    agent:configure(settings(role))
    agent:signal("SIGHUP")
    agent.tls = pki:caller()
    agent:connect()
    jobs.wait_log(agent, "reloaded the configuration")
    assert(not agent:log():find("needs a restart", 1, true))
  end
  carries_on()
  vault:find_keys(server, pki.ca)
  server:run(jobs.of("late", task("t", nil, block("vault"), follows)))
  server:wait_allocs("late", "running")
  jobs.undisturbed(server, "web")
end, 180)

return test.run()
