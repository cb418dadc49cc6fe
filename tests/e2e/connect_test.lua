-- Connect with a real Consul and its real program. There is no Envoy, so Consul's own proxy carries the traffic.
local engines = require("tests.lib.engines")

local Consul = require("tests.lib.consul")
local cluster = require("tests.lib.cluster")
local json = require("json")
local mesh = require("tests.lib.mesh")
local net = require("net")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local BRIDGE, HOST, TASK, NO_ENVOY, service = mesh.BRIDGE, mesh.HOST, mesh.TASK, mesh.NO_ENVOY, mesh.service
local SIDECAR = BRIDGE .. service("sidecar_service {}" .. NO_ENVOY) .. TASK

local function wait_event(agent, job, task, part)
  test.wait_for(part, function()
    return assert(mesh.events(agent, job, task):find(part, 1, true), mesh.events(agent, job, task))
  end)
end

--- Consul's proxy is a client of the HTTP API, whose socket a native service brings into the group's network.
local function member(name, proxy, flags, script)
  local parts = BRIDGE
    .. service(
      ("sidecar_service { disable_default_tcp_check = true; proxy { %s } }"):format(proxy),
      { name = name }
    )
    .. service("native = true", { name = name .. "-api", more = 'task = "main"' })
  local start = "cd $NOMAD_ALLOC_DIR && exec consul connect proxy -http-addr unix://tmp/consul_http.sock "
  local tasks = cluster.task("proxy", start .. flags, ('kind = "connect-proxy:%s"'):format(name))
    .. cluster.task("main", script)
  return cluster.job(name, cluster.group("g", Consul.OLD, mesh.hcl(parts), tasks))
end

test.case("a task reaches its upstream through both sidecars, also after the agent has restarted", function()
  local consul = Consul.start()
  local options = mesh.agent_options("", "real")
  -- The proxies dial each other at the node's address, which on loopback they could not reach.
  assert(process.run({
    "sh",
    "-c",
    "ip link add mesh0 type bridge; ip addr add 10.99.0.1/24 dev mesh0; ip link set mesh0 up",
  }))
  test.cleanup(function()
    process.run({ "ip", "link", "del", "mesh0" })
  end)
  options.config = options.config .. 'client { network_interface = "mesh0" }'
  local agent = cluster.single(options)
  -- Given only its ID, that proxy would ignore the registration's bind_address.
  local listen = "-service db -service-addr 127.0.0.1:9001 -listen 0.0.0.0:$NOMAD_PORT_connect_proxy_db"
  agent:run(
    member("db", "", listen, "echo hello >local/index.html; exec busybox httpd -f -p 127.0.0.1:9001 -h local")
  )
  local upstream =
    'upstreams { destination_name = "db"; local_bind_port = 7000; datacenter = "${node.datacenter}" }'
  local fetch = "while :; do busybox wget -qO- http://$NOMAD_UPSTREAM_ADDR_db >>$DIR/fetched; sleep 0.2; done"
  agent:run(member("web", upstream, "-sidecar-for _nomad-task-$NOMAD_ALLOC_ID-group-g-web-9001", fetch))
  local alloc = mesh.running(agent, "web")
  local function expect_traffic()
    local before = #agent:lines("fetched")
    test.wait_for("an answer through the mesh", function()
      return agent:lines("fetched")[before + 2] == "hello"
    end)
  end
  expect_traffic()

  local proxy = consul:instances("web-sidecar-proxy")[1]
  test.equal({ proxy.Kind, proxy.Proxy.Upstreams[1].Datacenter }, { "connect-proxy", "dc1" })
  test.equal(consul:instances("web-api")[1].Connect.Native, true)
  local bootstrap = json.decode(mesh.file(agent, alloc, "proxy/secrets/envoy_bootstrap.json"))
  test.equal(bootstrap.node.id, proxy.ID)
  test.contains(json.encode(bootstrap.static_resources), "alloc/tmp/consul_grpc.sock")

  local function expect_grpc()
    -- The socket's own path is too long to dial.
    local link = agent.directory .. "/grpc"
    process.run({
      "ln",
      "-sf",
      ("%s/alloc/%s/alloc/tmp/consul_grpc.sock"):format(agent.data_dir, alloc.ID),
      link,
    })
    test.wait_for("the SETTINGS frame of Consul's gRPC port", function()
      local connection <close> = assert(net.dial("unix:" .. link))
      connection:write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
      return connection:read():byte(4) == 4
    end)
  end
  expect_grpc()
  if agent.kind == "drover" then -- Nomad's socket refuses connections after such a restart
    agent:kill()
    agent:start():wait_ready()
    expect_grpc()
    expect_traffic()
  end
  test.equal(mesh.running(agent, "web").TaskStates.proxy.Restarts, 0)

  agent:cli({ "job", "stop", "-detach", "web" })
  agent:cli({ "job", "stop", "-detach", "db" })
  test.wait_for("the services to go", function()
    return not next(consul:get("agent/services"))
  end)
  agent:wait_allocs("web", "complete")
  agent:wait_allocs("db", "complete")
end)

test.case("a proxy and a native task get their service's token, and never the agent's", function()
  local consul = mesh.stand_in({ acl = true })
  local options = mesh.agent_options(nil, "real")
  options.env.CONSUL_HTTP_TOKEN = Consul.ROOT
  options.config = options.config
    .. mesh.hcl('consul { service_identity { aud = ["consul.io"]; ttl = "1h" } }')
  local agent = cluster.single(options)
  agent:run(mesh.job("side", SIDECAR))
  agent:run(mesh.job("own", HOST, service("native = true", { name = "own", port = "p" }), TASK))
  local bootstrap =
    mesh.file(agent, mesh.running(agent, "side"), "connect-proxy-web/secrets/envoy_bootstrap.json")
  assert(not bootstrap:find(Consul.ROOT, 1, true), "the agent's token is in the bootstrap")
  local function holder(token)
    return assert(consul.logins[token], "a token from no login").Meta.requested_by
  end
  test.equal(holder(bootstrap:match('"x%-consul%-token",%s*"value": "([^"]+)"')), "nomad_service_web")
  test.equal(
    holder(mesh.variables(agent, mesh.running(agent, "own"), "t").CONSUL_HTTP_TOKEN),
    "nomad_service_own"
  )
end)

test.case("the consul program gets none of the agent's secrets", function()
  cluster.only_drover("the limit is drover's own")
  mesh.stand_in()
  local options = mesh.agent_options(
    nil,
    [[
#!/bin/sh
printf '{"seen":"%s,%s,%s"}' "$VAULT_TOKEN" "$SITE_PASSWORD" "$NOMAD_GROUP_NAME"]]
  )
  options.env.VAULT_TOKEN, options.env.SITE_PASSWORD = "one", "two"
  local agent = cluster.single(options)
  agent:run(mesh.job("side", SIDECAR))
  local alloc = mesh.running(agent, "side")
  test.equal(mesh.file(agent, alloc, "connect-proxy-web/secrets/envoy_bootstrap.json"), '{"seen":",,g"}')
end)

test.case("a deployment waits for the sidecar's checks, if the group has checks of its own", function()
  local consul = mesh.stand_in()
  local agent = cluster.single((mesh.agent_options()))
  local update = 'update { min_healthy_time = "100ms" }'
  local function health(job)
    local status = agent:allocs(job)[1].DeploymentStatus
    return status ~= nil and status ~= json.null and status.Healthy == true
  end
  local check =
    'check { name = "well"; type = "script"; task = "t"; command = "/bin/true"; interval = "1s"; timeout = "1s" }'
  local function run(name, sidecar, more)
    local served =
      service(("sidecar_service { %s }"):format(sidecar) .. NO_ENVOY, { name = name, more = more })
    agent:run(mesh.job(name, BRIDGE, served, TASK, update))
    mesh.running(agent, name)
  end
  run("deaf", "", check)
  run("plain", "")
  run("unheard", "disable_default_tcp_check = true", check)
  test.wait_for("those whose sidecar's port does not count to be healthy", function()
    return health("plain") and health("unheard")
  end)
  test.equal(health("deaf"), false)

  consul.routes["GET /v1/agent/checks"] = function()
    local checks = consul.real:get("agent/checks")
    for _, each in pairs(checks) do
      each.Status = "passing"
    end
    return 200, checks
  end
  test.wait_for("the other, once its checks pass", function()
    return health("deaf")
  end)
end)

test.case("a native task gets copies of the agent's certificates, unless share_ssl is off", function()
  local pki = require("tests.lib.pki").new()
  Consul.start({ pki = pki })
  local tls = ("ssl = true; ca_file = %q; cert_file = %q; key_file = %q"):format(pki.ca, pki:pair("cli"))
  local function variables(more)
    local agent = cluster.single((mesh.agent_options(("consul { %s; %s }"):format(tls, more), "real")))
    local script = "consul catalog services >$DIR/new; mv $DIR/new $DIR/listed; exec sleep 600"
    local parts = mesh.hcl(HOST .. service("native = true", { port = "p" }))
    agent:run(cluster.job("own", cluster.group("g", Consul.OLD, parts, cluster.task("t", script))))
    test.wait_for("the task's call", function()
      return require("core.fs").stat(agent.directory .. "/listed")
    end)
    agent:kill()
    return agent:lines("listed")[1]
  end
  cluster.only_drover("Nomad names the files as a container would see them")
  test.equal({ variables(""), variables("share_ssl = false") }, { "consul" })
end)

test.case("a sidecar says why it cannot start, and one that has run restarts while Consul is away", function()
  cluster.only_drover("the messages are drover's")
  local consul = mesh.stand_in()
  local program = '#!/bin/sh\n[ -e "$0.works" ] && exec echo "{}"\necho "no such flag" >&2; exit 3'
  local options, programs = mesh.agent_options(nil, program)
  local agent = cluster.single(options)
  consul.routes["PUT /v1/agent/service/register"] = function()
    return 403, "Permission denied"
  end
  agent:run(mesh.job("side", SIDECAR, 'restart { delay = "100ms"; attempts = 20; interval = "1h" }'))
  wait_event(agent, "side", "connect-proxy-web", "status 403: Permission denied")
  consul.routes["PUT /v1/agent/service/register"] = nil
  wait_event(agent, "side", "connect-proxy-web", "the consul program ended with status 3: no such flag")
  assert(require("core.fs").write(programs .. "/consul.works", ""))
  local alloc = mesh.running(agent, "side")

  os.remove(programs .. "/consul.works")
  consul.real:stop()
  agent:cli({ "alloc", "restart", "-task", "connect-proxy-web", alloc.ID })
  test.wait_for("the restart", function()
    local state = mesh.running(agent, "side").TaskStates["connect-proxy-web"]
    return state.StartedAt ~= alloc.TaskStates["connect-proxy-web"].StartedAt
  end)
end)

test.case("the injected task runs the node's image, of the version that Consul prefers", function()
  cluster.only_drover("Nomad has no image for an old Consul")
  local docker, consul = engines.docker(), mesh.stand_in({ keeps_services = true })
  local note =
    [[ENTRYPOINT ["/bin/sh", "-c", "test -S /alloc/tmp/consul_grpc.sock -a -r $2 && echo $* >/local/ran; exec sleep 600", "sh"] ]]
  for _, image in ipairs({ "side:v1.31.2", "gate:1.31.2", "own:1.11.2" }) do
    docker:import("localhost/" .. image, note)
  end
  local function images(concurrency)
    return ([[client { meta { "connect.sidecar_image" = "localhost/side:v${NOMAD_envoy_version}"; %s;
      "connect.gateway_image" = "localhost/gate:${NOMAD_envoy_version}" } }]]):format(concurrency)
  end
  local options = mesh.agent_options()
  local function config(concurrency)
    return options.config .. docker:config() .. mesh.hcl(images(concurrency))
  end
  local agent =
    cluster.single(tables.merge(options, { config = config('"connect.proxy_concurrency" = "4"') }))
  local function ran(job, task, ...)
    agent:run(mesh.job(job, BRIDGE, ...))
    local alloc = mesh.running(agent, job)
    local seen =
      { docker:inspect(task .. "-" .. alloc.ID).Config.Image, mesh.file(agent, alloc, task .. "/local/ran") }
    agent:cli({ "job", "stop", "-detach", "-no-shutdown-delay", job })
    return seen
  end
  local arguments = "-c /secrets/envoy_bootstrap.json -l info --concurrency %d --disable-hot-restart\n"
  consul.xds = { SupportedProxies = { envoy = { "1.31.2", "1.30.1" } } }
  test.equal(
    ran("side", "connect-proxy-web", service("sidecar_service {}"), TASK),
    { "localhost/side:v1.31.2", arguments:format(4) }
  )

  agent:configure(config(""))
  agent:signal("SIGHUP")
  test.wait_for("the default to come back", function()
    return agent:get("/v1/client/metadata").Meta["connect.proxy_concurrency"] == "1"
  end)
  local gateway = ("gateway { %s }"):format(mesh.INGRESS)
  test.equal(
    ran("gate", "connect-ingress-web", service(gateway)),
    { "localhost/gate:1.31.2", arguments:format(1) }
  )

  consul.xds = nil
  local own = '; sidecar_task { config { image = "localhost/own:${NOMAD_envoy_version}" } }'
  test.equal(ran("own", "connect-ingress-web", service(gateway .. own))[1], "localhost/own:1.11.2")
  for _, job in ipairs({ "side", "gate", "own" }) do
    agent:wait_allocs(job, "complete")
  end
end)

test.case("a gateway's entry follows its job, whatever its size, and a refusal stores neither", function()
  cluster.only_drover("Nomad writes the entry of a job that it then refuses")
  local consul, server = mesh.stand_in(), cluster.server()
  local function submit(port, more, padding)
    local gateway = ("gateway { %s }"):format(mesh.INGRESS:gsub("8080", port))
    local job = server:put("/v1/jobs/parse", { JobHCL = mesh.job("door", HOST, service(gateway)) })
    job.Meta = { padding = ("x"):rep(padding or 1) }
    return server:http("PUT", "/v1/jobs", tables.merge({ Job = job }, more))
  end
  local function ports()
    return tables.map(consul:seen("PUT /v1/config"), function(noted)
      return noted.body.Listeners[1].Port
    end)
  end
  test.equal({ submit(1).status, submit(2, nil, 100000).status }, { 200, 200 })
  test.contains(submit(3, { EnforceIndex = true }).body, "job already exists")
  server:cli({ "job", "revert", "-detach", "door", "0" })
  test.equal(ports(), { 1, 2, 1 })

  consul.routes["PUT /v1/config"] = nil -- the real one is too old for it
  test.contains(submit(4).body, 'entry of the gateway "web": Consul: PUT /v1/config: status 400')
  test.equal(server:get("/v1/job/door").Version, 2)
end)

test.case("the example job gets its sidecars", function()
  local server = cluster.server()
  server:cli({ "job", "init", "-connect", "-short" })
  server:cli({ "job", "run", "-detach", "example.nomad.hcl" })
  local kinds = tables.map(server:get("/v1/job/" .. server:get("/v1/jobs")[1].ID).TaskGroups, function(group)
    return group.Tasks[2].Kind:match("^[^:]*")
  end)
  test.equal(kinds, { "connect-proxy", "connect-proxy" })
end)

test.case("-dev-connect is -dev on every address, with Consul", function()
  cluster.only_drover("it reads drover's configuration")
  mesh.agent_options() -- needs root
  local config = assert(require("config").read({}, require("config.flags").to_config({ dev_connect = true })))
  test.equal(
    { config.DevMode, config.BindAddr, config.Client.NetworkInterface, config.Consuls[1].Declared },
    { true, "0.0.0.0", "", true }
  )
end)

return test.run()
