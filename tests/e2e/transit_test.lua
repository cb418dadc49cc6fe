--- Root keys that a real Vault wraps.
local Vault = require("tests.lib.vault")
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local keyring = require("tests.lib.keyring")
local test = require("tests.lib.test")

local block, KEYRING, VARIABLE = cluster.block, keyring.PATH, keyring.VARIABLE

local function transit(vault, token, ...)
  local settings = ('address = "%s"\ntoken = "%s"\nmount_path = "transit/"\nkey_name = "root"'):format(
    vault.address,
    token
  )
  return block(
    'keyring "transit"',
    settings,
    vault.ca_file and ("tls_ca_cert = %q"):format(vault.ca_file) or "",
    ...
  )
end

local function start_vault(tls)
  local vault = Vault.start(tls)
  vault:api("POST", "sys/mounts/transit", { type = "transit" })
  vault:api("POST", "transit/keys/root", {})
  return vault
end

test.case(
  "with transit, the disk alone opens nothing, and a server that cannot unwrap its keys exits",
  function()
    local vault = start_vault(true)
    local agent = cluster.server({
      config = transit(vault, vault.token, "active = true") .. block("server", 'start_timeout = "1s"'),
    })
    local id = keyring.active(agent)
    agent:put("/v1/var/app", VARIABLE)
    assert(not agent:http("GET", "/v1/agent/self").body:find('"root"'), "the provider's settings are shown")
    agent:stop()
    if cluster.subject == "drover" then
      keyring.check_sealed(agent, id, function(bytes)
        local wrapped = assert(bytes:match("vault:v1:" .. ("[%w+/]"):rep(80)))
        local key = crypto.from_base64(
          vault:api("POST", "transit/decrypt/root", { ciphertext = wrapped }).data.plaintext
        )
        assert(not bytes:find(key, 1, true), "the wrapping key is stored in clear")
        return key
      end)
      -- Nomad exits only if it meets the key before it has become ready, which varies from run to run.
      vault:api("POST", "transit/keys/root/rotate", {})
      vault:api("POST", "transit/keys/root/config", { min_decryption_version = 2 })
      test.equal(agent:spawn().process:wait(), 1)
      local why =
        "not ready after start_timeout %(1s%): root key [%x-]+ cannot be unwrapped: Vault answered 400"
      assert(agent:log():find(why))
      vault:api("POST", "transit/keys/root/config", { min_decryption_version = 1 })
    end
    keyring.wait_readable(agent:start())
  end
)

test.case(
  "a cluster moves to transit, renews its token, and makes no key that it could not unwrap",
  function()
    cluster.only_drover()
    local vault, agent = start_vault(), cluster.server()
    local function allow(paths)
      vault:api(
        "PUT",
        "sys/policies/acl/keyring",
        { policy = ('path "transit/%s" { capabilities = ["update"] }'):format(paths) }
      )
    end
    agent:put("/v1/var/app", VARIABLE)
    local first = keyring.active(agent)
    agent:stop()
    allow("encrypt/root")
    local token =
      vault:api("POST", "auth/token/create", { policies = { "keyring" }, period = "4s" }).auth.client_token
    agent:configure(transit(vault, token, "active = true", 'name = "one"'))
    agent:start():wait_leader()
    test.contains(
      keyring.command(agent, { "rotate", "-now" }, 1),
      "Vault answered 403 to transit/decrypt/root"
    )
    test.equal(keyring.states(agent), { [first] = "active" })
    allow("*")
    keyring.command(agent, { "rotate", "-now", "-full" })
    test.wait_for("the old key to be free", function()
      return agent:http("DELETE", KEYRING .. "key/" .. first).status == 200
    end)
    local function renewed()
      return vault:api("POST", "auth/token/lookup", { token = token }).data.last_renewal_time
    end
    local before = renewed()
    test.wait_for("the token to be renewed again", function()
      return renewed() > before
    end)
    keyring.wait_readable(agent)

    vault:api("POST", "auth/token/revoke", { token = token })
    test.contains(keyring.command(agent, { "rotate", "-now" }, 1), "Vault answered 403")
    local function reload(config, outcome)
      local from = #agent:log()
      agent:configure(config)
      agent:signal("SIGHUP")
      test.wait_for(outcome, function()
        return agent:log():find(outcome, from, true)
      end)
    end
    local fresh = transit(vault, vault.token, "active = true", 'name = "one"')
    reload((fresh:gsub('key_name = "root"', 'key_name = "other"')), "needs a restart: setting=keyring")
    reload((fresh:gsub('address = "http', 'tls_ca_cert = "/absent"\n%0s')), "stays as it was")
    keyring.command(agent, { "rotate", "-now" }, 1)
    reload(fresh, "reloaded the configuration")
    keyring.command(agent, { "rotate", "-now" })

    agent:stop()
    agent:configure(block("server", 'start_timeout = "100ms"'))
    test.equal(agent:spawn().process:wait(), 1)
    test.contains(agent:log(), "no keyring block is configured for its provider")
  end
)

return test.run()
