--- Workload identities: their claims, files, variables and renewal.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local identity = require("tests.lib.identity")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local line, path_of, task_api, verified =
  identity.line, identity.path_of, identity.task_api, identity.verified

local ONCE = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")
local EXPOSED = block("identity", "env = true", "file = true")

local function named(name, ...)
  return block("identity", ('name = "%s"'):format(name), 'aud = ["example.test"]', ...)
end

identity.pairings("a task gets its identities, which verify from the JWKS", function(servers, clients)
  local issuer = block("server", 'oidc_issuer = "https://issuer.test"')
  local server = cluster.server({ program = servers, config = issuer })
  local client = cluster.client(server, { program = clients })
  local script = "for v in $NOMAD_TOKEN $NOMAD_TOKEN_ext $COPY; do echo $v; done >$DIR/seen; exec sleep 600"
  local blocks = EXPOSED
    .. named("ext", "env = true", "file = true", 'ttl = "1h"')
    .. block("identity", 'name = "two"', 'aud = ["a", "b"]', "file = true", 'filepath = "local/two.jwt"')
    .. block("env", 'COPY = "${NOMAD_UNIX_ADDR}"')
  local template = block("template", 'data = "{{ env \\"NOMAD_DC\\" }}"', 'destination = "local/dc"')
  local plain = task("plain", 'echo "[$NOMAD_TOKEN]" >$DIR/plain; exec sleep 600', template)
  server:run(job("web", group("g", task("t", script, blocks), plain)))
  local alloc = server:wait_allocs("web", "running")[1]

  local token, extra = line(server, "seen"), line(server, "seen", 2)
  test.equal(files.read(path_of(client, alloc, "t/secrets/nomad_token")), token)
  test.equal(files.read(path_of(client, alloc, "t/secrets/nomad_ext.jwt")), extra)
  test.equal(line(server, "seen", 3), "unix://" .. path_of(client, alloc, "t/secrets/api.sock"))
  test.equal(line(server, "plain"), "[]")

  local claims, key = verified(server, token)
  test.equal(claims, {
    aud = "nomadproject.io",
    iss = "https://issuer.test",
    sub = "global:default:web:g:t:default",
    nomad_namespace = "default",
    nomad_job_id = "web",
    nomad_allocation_id = alloc.ID,
    nomad_task = "t",
    jti = assert(claims.jti),
    iat = assert(claims.iat),
    nbf = claims.iat,
  })
  local shown = server:http("GET", "/v1/allocation/" .. alloc.ID).body
  test.equal(json.decode(shown).SigningKeyID, key)
  assert(not shown:find(token:match("[^.]*$"), 1, true), "the API shows the identity")

  claims = verified(server, extra, "example.test")
  test.equal({ claims.sub, claims.exp - claims.iat }, { "global:default:web:g:t:ext", 3600 })
  claims = verified(server, files.read(path_of(client, alloc, "t/local/two.jwt")), "b")
  test.equal({ claims.aud, claims.exp }, { { "a", "b" } })

  local ask = task_api(client, alloc, "plain")
  test.equal(ask("GET", "/v1/jobs").status, 401)
  test.equal(json.decode(ask("GET", "/v1/jobs", token).body)[1].ID, "web")
end)

identity.pairings(
  "an identity is renewed under the active key, as its change_mode says",
  function(servers, clients)
    local server = cluster.server({ program = servers })
    cluster.client(server, { program = clients })
    local restarts = named("r", "env = true", 'ttl = "4s"', 'change_mode = "restart"')
    local signals =
      named("s", "file = true", 'ttl = "4s"', 'change_mode = "signal"', 'change_signal = "SIGUSR1"')
    local listener = "trap 'echo $(cat secrets/nomad_s.jwt) >>$DIR/s' USR1; while :; do sleep 0.05; done"
    local r = task("r", "echo $NOMAD_TOKEN_r >>$DIR/r; exec sleep 600", restarts)
    server:run(job("web", group("g", r, task("s", listener, signals))))
    server:wait_allocs("web", "running")
    local new_key = server:put("/v1/operator/keyring/rotate").Key.KeyID
    for _, name in ipairs({ "r", "s" }) do
      test.wait_for("the new key in " .. name, function()
        return select(2, verified(server, table.remove(server:lines(name)), "example.test")) == new_key
      end)
    end
    local states = test.wait_for("the server to hear of the restart", function()
      local reported = server:allocs("web")[1].TaskStates
      return reported.r.Restarts > 0 and reported
    end)
    test.equal(states.s.Restarts, 0)
    test.equal(
      tables.find(states.r.Events, "Type", "Restart Signaled").DisplayMessage,
      "Identity[r]: new token acquired"
    )
  end
)

test.case("identities and the socket outlast the agent, and a task restarts with no server", function()
  local server = cluster.server()
  local client = cluster.client(server)
  local blocks = EXPOSED .. named("ext", "env = true", 'ttl = "1h"', 'change_mode = "restart"')
  local function submit(version)
    local script = "echo $NOMAD_TOKEN $NOMAD_TOKEN_ext >>$DIR/seen; exec sleep 600"
    return server:run(job("web", "priority = " .. version, group("g", task("t", script, blocks))))
  end
  submit(50)
  local alloc, first = server:wait_allocs("web", "running")[1], line(server, "seen")
  local ask = task_api(client, alloc, "t")
  client:stop()
  client:start()
  server:wait_eval(submit(60))
  test.wait_for("the socket", function()
    return ask("GET", "/v1/agent/health", first:match("%S+")).status == 200
  end)
  test.equal(server:lines("seen"), { first })

  server:kill()
  client:put(("/v1/client/allocation/%s/restart"):format(alloc.ID), {})
  test.equal(line(server, "seen", 2), first)

  client:stop()
  client:spawn()
  test.wait_for("the agent to restart the task", function()
    return client:http("PUT", ("/v1/client/allocation/%s/restart"):format(alloc.ID), "{}").status == 200
  end)
  test.equal(line(server, "seen", 3), first)
end)

test.case("only a task's user reaches its token and socket, and a child is known by its parent", function()
  test.need("root")
  local agent = cluster.client(cluster.server())
  assert(fs.chmod(agent.data_dir, tonumber("755", 8)))
  local t = task("t", nil, 'user = "nobody"', EXPOSED)
  agent:run(job("parent", 'type = "batch"', block("parameterized"), group("g", t)))
  local child = agent:put("/v1/job/parent/dispatch", {}).DispatchedJobID
  local alloc = agent:wait_allocs(child, "running")[1]
  for _, name in ipairs({ "nomad_token", "api.sock" }) do
    local found = assert(fs.stat(path_of(agent, alloc, "t/secrets/" .. name)))
    test.equal({ found.owner, found.mode & 63 }, { require("core.exec").user("nobody").uid, 0 }, name)
  end
  local claims = verified(agent, files.read(path_of(agent, alloc, "t/secrets/nomad_token")))
  test.equal({ claims.nomad_job_id, claims.sub }, { "parent", "global:default:parent:g:t:default" })
end)

test.case("a filepath that leaves the allocation fails the task", function()
  cluster.only_drover()
  local agent = cluster.dev()
  local outside = block("identity", "file = true", 'filepath = "../../token"')
  agent:run(job("web", group("g", ONCE, task("t", nil, outside))))
  local events = agent:wait_allocs("web", "failed")[1].TaskStates.t.Events
  test.contains(
    tables.find(events, "Type", "Setup Failure").DisplayMessage,
    "outside the allocation's directory"
  )
  assert(not fs.stat(agent.data_dir .. "/alloc/token"))
end)

return test.run()
