--- Outages of Vault, new certificates, refusals and nonsense. Nomad stops tasks for these, so they are drover's alone.
local Vault = require("tests.lib.vault")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task, template =
  cluster.block, cluster.group, cluster.job, cluster.task, Vault.template

local TASKS = 20

local function events_of(agent, name)
  return agent:allocs(name)[1].TaskStates.t.Events
end

local function wait_event(agent, name, text)
  test.wait_for(("an event of %s with %q"):format(name, text), function()
    local messages = json.encode(events_of(agent, name))
    return assert(messages:find(json.encode(text):sub(2, -2), 1, true), messages)
  end)
end

local function wait_log(agent, text, from)
  test.wait_for(text, function()
    return agent:log():find(text, from, true)
  end)
end

--- No token or identity, and none of these texts, is in the log or an event.
local function assert_discreet(agent, ...)
  local told = agent:log() .. json.encode(agent:get("/v1/allocations"))
  for _, secret in ipairs({ "hvs.", "eyJ", ... }) do
    assert(not told:find(secret, 1, true), secret .. " was given away")
  end
end

test.case("tasks and their templates carry on through new certificates and outages", function()
  cluster.only_drover()
  local vault = Vault.durable()
  local pair = ('cert_file = "DIR/client.pem"\nkey_file = "DIR/client.key"'):gsub("DIR", vault.directory)
  local few_attempts = block("client", block("template", block("vault_retry", "attempts = 1")))
  local agent = cluster.single({ config = vault:config(pair) .. few_attempts })
  vault:trust(agent)
  vault:api("POST", "secret/a", { p = "sesame-0", ttl = "1s" })
  local follows = template('{{ (secret "secret/a").Data.p }}', "local/p", 'change_mode = "noop"')
  local secret = block('secret "a"', 'provider = "vault"', 'path = "secret/a"')
  agent:run(job("web", group("g", "count = " .. TASKS, task("t", nil, block("vault"), follows))))
  agent:run(job("each", 'type = "system"', group("g", task("t", nil, block("vault"), follows))))
  agent:run(
    job(
      "again",
      group(
        "g",
        task(
          "t",
          "echo $P >> $DIR/starts; exec sleep 600",
          block("vault"),
          follows,
          secret,
          block("env", 'P = "${secret.a.p}"')
        )
      )
    )
  )
  local allocs =
    tables.extend(agent:wait_allocs("web", "running", TASKS), agent:wait_allocs("each", "running"))
  local again = agent:wait_allocs("again", "running")[1]

  local function all_follow(value)
    vault:api("POST", "secret/a", { p = value, ttl = "1s" })
    for _, alloc in ipairs(allocs) do
      test.wait_for(value, function()
        return files.read(("%s/alloc/%s/t/local/p"):format(agent.data_dir, alloc.ID)) == value
      end)
    end
  end

  vault:kill()
  wait_event(agent, "web", "connection refused")
  agent:cli({ "alloc", "restart", again.ID })
  test.wait_for("a restart in the outage", function()
    return tables.deep_equal(agent:lines("starts"), { "sesame-0", "sesame-0" })
  end)
  vault:rotate() -- in the same files, with no signal
  vault:resume()
  all_follow("sesame-1")

  -- In other files, with the old ones gone: a reload that is refused changes nothing.
  agent:configure(vault:config((pair:gsub("client%.", "next."))) .. few_attempts)
  agent:signal("SIGHUP")
  wait_log(agent, "next.pem")
  all_follow("sesame-2")
  vault:kill()
  vault:rotate()
  vault:resume()
  for _, kind in ipairs({ "pem", "key" }) do
    assert(os.rename(vault.directory .. "/client." .. kind, vault.directory .. "/next." .. kind))
  end
  vault.pair = "next"
  agent:signal("SIGHUP")
  all_follow("sesame-3")

  vault:api("PUT", "sys/seal")
  wait_event(agent, "web", "Vault is sealed")
  vault:kill()
  agent:stop()
  local from = #agent:log()
  agent:start():wait_ready()
  wait_log(agent, "cannot renew its token", from)
  test.equal(agent:get("/v1/node/" .. agent.node_id).Attributes["vault.version"], nil)
  for _, eval in ipairs(agent:put("/v1/node/" .. agent.node_id .. "/evaluate").EvalIDs) do
    agent:wait_eval(eval)
  end
  vault:resume()
  all_follow("sesame-4")

  -- Nor does a refusal stop a task that runs.
  vault:api("DELETE", "secret/a")
  wait_event(agent, "web", "no secret exists at secret/a")
  all_follow("sesame-5")
  for _, alloc in ipairs(allocs) do
    local now = agent:get("/v1/allocation/" .. alloc.ID)
    test.equal({ now.DesiredStatus, now.ClientStatus, now.TaskStates.t.Restarts }, { "run", "running", 0 })
  end
  assert_discreet(agent, "sesame")
end, 120)

test.case(
  "a refusal is named, tried again with back-off, and in the end fails a task that has not started",
  function()
    cluster.only_drover()
    local vault = Vault.start()
    local agent = cluster.dev({
      config = vault:config() .. block("client", block("template", block("vault_retry", "attempts = 8"))),
    })
    vault:trust(agent)
    vault:api("POST", "secret/data/a", { data = { p = "sesame" } })
    local function run(name, ...)
      local once = block("restart", "attempts = 0")
        .. block("reschedule", "attempts = 0", "unlimited = false")
      agent:run(job(name, group("g", once, task("t", nil, ...))))
    end
    run("late", block("vault", 'role = "late"'))
    wait_event(
      agent,
      "late",
      'Vault: cannot log in: Vault answered 400 to auth/jwt-nomad/login: role "late" could not be found'
    )
    vault:role("late", {})
    run("never", block("vault", 'role = "never"'))
    run(
      "denied",
      block("vault"),
      template('{{ secret "secret/closed" "a=b" }}{{ secret "sys/raw/x" }}', "local/x")
    )
    run("missing", block("vault"), block('secret "a"', 'provider = "vault"', 'path = "secret/none"'))
    run(
      "engine",
      block("vault"),
      block('secret "a"', 'provider = "vault"', 'path = "secret/a"', block("config", 'engine = "pki"'))
    )
    run("blockless", template('{{ secret "secret/a" }}', "local/x"))
    run("quoting", block("vault"), template('{{ (secret "secret/a").Data.data.p | parseInt }}', "local/x"))
    agent:wait_allocs("late", "running")
    for name, cause in pairs({
      never = 'role "never" could not be found',
      denied = "permission denied",
      missing = "no secret exists at secret/none",
      engine = "config takes only an engine",
      blockless = "it needs a vault block",
      quoting = "[redacted]",
    }) do
      agent:wait_allocs(name, "failed")
      wait_event(agent, name, cause)
    end
    local pauses = {}
    for pause in agent:log():gmatch("never[^\n]* retry_in=(%w+)") do
      pauses[#pauses + 1] = pause
    end
    test.equal(pauses, { "100ms", "200ms", "400ms", "800ms", "800ms", "800ms", "800ms" })
    assert_discreet(agent, "sesame")
  end
)

test.case(
  "nonsense from Vault is named and waited out; a standby's redirect and namespaces are followed",
  function()
    cluster.only_drover()
    local login, seen = { 200, "" }, {}
    local function listen(port, respond)
      local listener = assert(require("net.http.server").listen("127.0.0.1", port, respond))
      test.cleanup(function()
        listener:close()
      end)
    end
    listen(8210, function(exchange)
      exchange:respond(307, "Location: http://127.0.0.1:8211" .. exchange.target .. "\r\n", "")
    end)
    listen(8211, function(exchange)
      if exchange.target:find("^/v1/sys/health") then
        return exchange:respond(200, "", '{ "version": "1.21.4+ent" }')
      end
      seen = { exchange.target, exchange.headers["x-vault-namespace"], json.decode(exchange.body).role }
      exchange:respond(login[1], "", login[2])
    end)
    local settings =
      'name = "far"\nnamespace = "all"\ncreate_from_role = "usual"\njwt_auth_backend_path = "in/"'
    local agent = cluster.dev({ config = Vault.config({ address = "http://127.0.0.1:8210" }, settings) })
    local script = "echo $VAULT_TOKEN $VAULT_NAMESPACE > $DIR/env; exec sleep 600"
    agent:run(
      job("web", group("g", task("t", script, block("vault", 'cluster = "far"', 'namespace = "all/ours"'))))
    )
    for _, case in ipairs({
      {
        200,
        '{ "auth": { "client_token": "hvs.cut',
        "Vault answered 200 to auth/in/login with a malformed reply",
      },
      { 200, '{ "auth": { "client_token": ["hvs.list"] } }', "it has no token" },
      { 403, "<html>hvs.proxy</html>", "Vault answered 403 to auth/in/login with a malformed reply" },
      {
        500,
        '{ "errors": [7, "internal error"] }',
        "Vault answered 500 to auth/in/login: 7; internal error",
      },
    }) do
      login = case
      wait_event(agent, "web", case[3])
    end
    login = { 200, '{ "auth": { "client_token": "hvs.good", "renewable": true, "lease_duration": 1e300 } }' }
    test.wait_for("the task", function()
      return agent:lines("env")[1] == "hvs.good all/ours"
    end)
    test.equal(seen, { "/v1/auth/in/login", "all/ours", "usual" })
    test.equal(agent:get("/v1/node/" .. agent.node_id).Attributes["vault.far.version"], "1.21.4+ent")
    assert_discreet(agent)
  end
)

return test.run()
