-- Drover beside Nomad, given the same Connect and gateway jobs and the same stand-ins: what each stores, what it
-- sends to Consul, and what it gives to the `consul` program, to consul-cni and to the tasks.
require("tests.lib.engines")

local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local mesh = require("tests.lib.mesh")
local tables = require("util.tables")
local test = require("tests.lib.test")

local BRIDGE, HOST, INGRESS, TASK, NO_ENVOY = mesh.BRIDGE, mesh.HOST, mesh.INGRESS, mesh.TASK, mesh.NO_ENVOY
local service, exposed = mesh.service, mesh.exposed_check

local SIDECAR, TRANSPARENT = "sidecar_service {}", "sidecar_service { proxy { transparent_proxy {} } }"
local TERMINATING =
  'terminating { service { name = "db"; ca_file = "a"; cert_file = "b"; key_file = "c"; sni = "d" } }'
local PODMAN = TASK:gsub("raw_exec", "podman")

local function bridge(ports)
  return ('network { mode = "bridge"; %s };'):format(ports)
end

local function gateway(inside, port, more)
  return service(("gateway { %s }%s"):format(inside, more or ""), { port = port or "" })
end

local IDENTITY = 'identity { aud = ["consul.io"]; ttl = "1h" }'
local SDS = 'sds { cluster_name = "c"; cert_resource = "r" }'

-- stylua: ignore
local STORED = {
  BRIDGE .. service(SIDECAR) .. TASK,
  BRIDGE .. service(SIDECAR) .. PODMAN,
  BRIDGE .. service(SIDECAR) .. PODMAN .. TASK:gsub("raw_exec", "docker"):gsub('"t"', '"u"'),
  BRIDGE .. service(SIDECAR) .. TASK:gsub('"t"', '"connect-proxy-web"'),
  BRIDGE .. service(SIDECAR) .. TASK:gsub("driver", 'kind = "connect-proxy:web"; driver'),
  BRIDGE .. service(SIDECAR .. NO_ENVOY),
  BRIDGE .. service(SIDECAR .. '; sidecar_task { config { image = "e"; cap_add = ["x"] }; shutdown_delay = "3s" }'),
  BRIDGE .. service(SIDECAR .. [[; sidecar_task { name = "n"; user = "u"; env { A = "b" }; meta { m = "1" };
    logs { max_files = 3 }; kill_signal = "SIGHUP"; kill_timeout = "9s"; volume_mount { volume = "v"; destination = "/v" };
    identity { name = "x"; aud = ["a"]; ttl = "1h" } }]]) .. 'volume "v" { type = "host"; source = "v" }',
  'meta { x = "y" };' .. BRIDGE .. service(SIDECAR, { more = exposed(),
    name = "${NOMAD_JOB_ID}-${NOMAD_GROUP_NAME}-${NOMAD_META_x}-${NOMAD_META_X}-${NOMAD_REGION}-${meta.a}" }),
  bridge('port "s" {}; port "h" { to = 80 }') .. service('sidecar_service { port = "s" }',
    { more = exposed('name = "a"') .. exposed('name = "b"; port = "h"') .. exposed('name = "c"; port = "h"') }),
  bridge('port "h" { static = 88 }') .. service(SIDECAR, { port = "h", more = exposed() }),
  BRIDGE .. service(SIDECAR .. NO_ENVOY, { more = exposed() .. IDENTITY }),
  BRIDGE .. service(TRANSPARENT) .. TASK,
  'network { mode = "cni/x" };' .. service(SIDECAR, { name = "a" }) .. gateway(INGRESS),
  HOST .. service("native = true", { port = "p" }) .. TASK,
  HOST .. service("native = true", { port = "p", more = IDENTITY }) .. TASK,
  HOST .. 'service { name = "plain"; port = "p"; task = "t"; ' .. IDENTITY .. " };" .. TASK,
  HOST .. gateway(INGRESS),
  HOST .. gateway(INGRESS, "p", '; sidecar_task { config { image = "i" } }'),
  HOST .. gateway(TERMINATING) .. PODMAN,
  HOST .. gateway("mesh {}", "p"),
  BRIDGE .. gateway(TERMINATING),
  BRIDGE .. gateway("proxy { envoy_gateway_no_default_bind = true };" .. TERMINATING, "77"),
  bridge('port "w" {}') .. gateway('mesh {}; proxy { connect_timeout = "1s" }', "w"),
  BRIDGE .. gateway(([[proxy { envoy_gateway_bind_addresses "x" { address = "127.0.0.9"; port = 1 } };
    ingress { tls { enabled = true; tls_min_version = "TLSv1_2"; cipher_suites = ["a"]; %s };
    listener { port = 80; protocol = "http"; service { name = "a"; hosts = ["h"]; max_pending_requests = 2;
    request_headers { add { a = "b" }; remove = ["c"] }; tls { enabled = true; %s } } } }]]):format(SDS, SDS)),
}

-- stylua: ignore
local REFUSED = {
  ["cannot have capitals"] = BRIDGE .. service(SIDECAR, { name = "web-${NOMAD_ALLOC_ID}" }),
  ["must be a number or a static port"] = bridge('port "h" {}') .. service(SIDECAR, { port = "h", more = exposed() }),
  ["the service's task"] = HOST .. service("native = true", { port = "p" }) .. TASK .. TASK:gsub('"t"', '"u"'),
  ['no task "z"'] = HOST .. service("native = true", { port = "p", more = 'task = "z"' }) .. TASK,
  ["the service's port"] = BRIDGE .. gateway("mesh {}"),
  ["exactly one network"] = service(SIDECAR),
  ["needs no_dns"] = bridge('dns { servers = ["127.0.0.9"] }') .. service(TRANSPARENT),
  ["cannot have a connect block too"] = BRIDGE .. service(TRANSPARENT) .. service(SIDECAR, { name = "b" }),
}

test.case("jobs are stored or refused alike, and their gateways get the same entries", function()
  cluster.only_drover("it starts both kinds of agent itself")
  local consul, seen = mesh.stand_in(), {}
  local config =
    'server { num_schedulers = 0 }\nconsul {\nservice_identity {\naud = ["consul.io"]\nttl = "1h"\n}\n}'
  for _, program in ipairs({ "drover", "nomad" }) do
    local agent = cluster.server({ program = program, config = config })
    local function register(name, parts)
      local job = agent:put("/v1/jobs/parse", { JobHCL = mesh.job(name, parts) })
      return agent:http("PUT", "/v1/jobs", { Job = job })
    end
    seen[program] = {}
    for position, parts in ipairs(STORED) do
      consul.requests = {}
      local response = register("j" .. position, parts)
      test.equal(response.status, 200, response.body)
      local job = agent:get("/v1/job/j" .. position)
      seen[program][position] = {
        groups = mesh.comparable(job.TaskGroups),
        entries = tables.map(consul:seen("PUT /v1/config"), function(noted)
          return mesh.sparse(noted.body)
        end),
      }
      if program == "drover" then
        register(job.ID, parts)
        agent:put("/v1/jobs", { Job = job })
        test.equal(agent:get("/v1/job/" .. job.ID).Version, 0, "the version of an unchanged " .. job.ID)
      end
    end
    for reason, parts in pairs(REFUSED) do
      local response = register("bad", parts)
      assert(response.status ~= 200 and (program == "nomad" or response.body:find(reason, 1, true)), reason)
    end
  end
  test.equal(seen.drover, seen.nomad)
end)

-- stylua: ignore
local RUN = {
  plain = BRIDGE .. service(SIDECAR .. NO_ENVOY, { more = 'tags = ["a"]; meta { k = "v" }' }) .. TASK,
  full = bridge('port "s" { to = -1 }; port "h" { to = 80 }; port "e" { to = -1 }') .. service([[sidecar_service {
    port = "s"; tags = ["${NOMAD_JOB_NAME}"]; meta { m = "n" }; proxy { local_service_address = "127.0.0.2";
    local_service_port = 5; config { a = "${NOMAD_JOB_NAME}"; bind_address = "127.0.0.4" };
    expose { path { path = "/${NOMAD_JOB_NAME}"; protocol = "http"; local_path_port = 4; listener_port = "e" } };
    upstreams { destination_name = "my-db"; local_bind_port = 1; datacenter = "${node.datacenter}";
      mesh_gateway { mode = "local" }; config { c = "${NOMAD_JOB_NAME}" } };
    upstreams { destination_name = "u.x"; local_bind_port = 2; local_bind_address = "0.0.0.0"; destination_peer = "p";
      destination_namespace = "n"; destination_partition = "q"; destination_type = "service" };
    upstreams { destination_name = "so"; local_bind_socket_path = "/s"; local_bind_socket_mode = "0600" } } }]]
    .. NO_ENVOY, { more = exposed() })
    .. service("sidecar_service { disable_default_tcp_check = true }" .. NO_ENVOY, { name = "the-other", port = "h" }) .. TASK,
  native = HOST .. service("native = true", { port = "p" }) .. TASK,
  enclosed = bridge('port "p" {}') .. service("native = true", { port = "p" }) .. TASK,
  door = HOST .. gateway(INGRESS, "", NO_ENVOY),
  ingress = BRIDGE .. gateway('proxy { envoy_dns_discovery_type = "STRICT_DNS"; config { a = "${NOMAD_JOB_NAME}" } };'
    .. INGRESS, "8080", NO_ENVOY),
  terminating = BRIDGE .. gateway(TERMINATING, "", NO_ENVOY),
  crossing = bridge('port "w" {}') .. gateway("mesh {}", "w", NO_ENVOY),
  tagged = HOST .. gateway("proxy { envoy_gateway_bind_tagged_addresses = true }; mesh {}", "p", NO_ENVOY),
  transparent = bridge('port "a" { static = 999; to = 998 }; port "b" { static = 997; to = 997 }') .. service([[sidecar_service {
    proxy { transparent_proxy { exclude_inbound_ports = ["b", "12"]; exclude_outbound_ports = [1];
    exclude_outbound_cidrs = ["10.0.0.0/8"]; exclude_uids = ["7"] } } }]] .. NO_ENVOY, { more = exposed() }) .. TASK,
  custom = BRIDGE .. service('sidecar_service { proxy { transparent_proxy { no_dns = true; uid = "5" } } }' .. NO_ENVOY) .. TASK,
}

--- All that a running job has been given, with names in place of what differs from run to run.
local function observe(agent, consul, programs, name)
  local alloc, seen = mesh.running(agent, name), { services = {}, tasks = {} }
  for id, body in pairs(consul.services) do
    seen.services[id] = id:find(alloc.ID, 1, true) and body or nil
  end
  for task in pairs(alloc.TaskStates) do
    local bootstrap = task ~= "t"
      and json.decode(mesh.file(agent, alloc, task .. "/secrets/envoy_bootstrap.json"))
    seen.tasks[task] = { env = mesh.variables(agent, alloc, task), bootstrap = bootstrap }
  end
  local rules = (files.read(programs .. "/" .. alloc.ID) or ""):match("CONSUL_IPTABLES_CONFIG=([^;]*)")
  seen.rules, seen.dns = rules and json.decode(rules), alloc.NetworkStatus.DNS
  local text =
    json.encode(mesh.sparse(seen)):gsub(alloc.ID:gsub("%-", "%%-"), "ID"):gsub("check%-%x+", "check")
  for _, port in ipairs(mesh.sparse(alloc.AllocatedResources.Shared.Ports) or {}) do
    local stands_for = #port.Label * 1000 + port.Label:byte()
    text = text:gsub("%f[%d]" .. port.Value .. "%f[%D]", port.Value > 1000 and stands_for or port.Value)
  end
  -- Nomad names a native task's directories as a container would see them, even if it is in none.
  seen = json.decode((text:gsub(agent.data_dir:gsub("%p", "%%%0") .. "/alloc/ID", "")))
  table.sort((seen.rules or {}).ExcludeInboundPorts or {})
  return seen
end

test.case("the registrations, bootstraps, variables and redirections are the same", function()
  cluster.only_drover("it starts both kinds of agent itself")
  local consul, seen = mesh.stand_in({ keeps_services = true }), {}
  for _, program in ipairs({ "drover", "nomad" }) do
    local options, programs = mesh.agent_options('consul { token = "of-the-agent"; auth = "u:p" }')
    local agent = cluster.single(tables.merge(options, { program = program }))
    for name, parts in pairs(RUN) do
      agent:put("/v1/jobs", { Job = agent:put("/v1/jobs/parse", { JobHCL = mesh.job(name, parts) }) })
    end
    seen[program] = { meta = agent:get("/v1/client/metadata").Static }
    for name in pairs(RUN) do
      seen[program][name] = observe(agent, consul, programs, name)
      assert(next(seen[program][name].services), name .. " has no services")
      agent:api("DELETE", "/v1/job/" .. name)
    end
    for name in pairs(RUN) do
      agent:wait_allocs(name, "complete")
    end
    agent:kill()
  end
  local faults = {}
  for name in tables.sorted(seen.nomad) do
    faults[#faults + 1] = test.difference(seen.drover[name], seen.nomad[name], name)
  end
  test.equal(table.concat(faults, "\n"), "")
end)

return test.run()
