--- Jobs for Consul's service mesh, and stand-ins for what the tests have no real copy of: a Consul that knows
--- gateways, the `consul` program of its age, and the consul-cni plugin.
local StandIn = require("tests.lib.consul_stand_in")
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local mesh = {}

mesh.BRIDGE, mesh.HOST = 'network { mode = "bridge" };', 'network { mode = "host"; port "p" {} };'
mesh.INGRESS = 'ingress { listener { port = 8080; service { name = "a" } } }'

--- Notes its environment in local/env, and waits.
local IDLE = [[driver = "raw_exec"; resources { cpu = 20; memory = 32 }; config { command = "/bin/sh";
  args = ["-c", "cat /proc/$$/environ >local/new && mv local/new local/env && exec sleep 600"] }]]
mesh.TASK, mesh.NO_ENVOY = ('task "t" { %s };'):format(IDLE), ("; sidecar_task { %s }"):format(IDLE)

--- HCL from one line, in which `;` and a space inside a brace stand for line breaks.
function mesh.hcl(text)
  return (text:gsub("{ ", "{\n"):gsub(" }", "\n}"):gsub(";", "\n"))
end

--- A job whose one group has these parts.
function mesh.job(name, ...)
  return cluster.job(name, cluster.group("g", mesh.hcl(table.concat({ ... }, ";"))))
end

--- Options: `name` ("web"), `port` ("9001"; "" for none) and `more`, the rest of the block.
function mesh.service(connect, options)
  options = options or {}
  local form = 'service { name = "%s"; port = "%s"; %s; connect { %s } };'
  return form:format(options.name or "web", options.port or "9001", options.more or "", connect)
end

function mesh.exposed_check(more)
  return ('check { type = "http"; path = "/h"; interval = "5s"; timeout = "1s"; expose = true; %s };'):format(
    more or ""
  )
end

--- Drops nulls and empty values, which Consul takes alike.
function mesh.sparse(value)
  if type(value) ~= "table" or value == json.null then
    return value ~= json.null and value ~= "" and value ~= false and value ~= 0 and value or nil
  end
  local kept = {}
  for key, item in pairs(value) do
    kept[key] = mesh.sparse(item)
  end
  return next(kept) and kept or nil
end

--- A stored job without the digits of generated names, which the two programs derive differently.
function mesh.comparable(job)
  local text = json.encode(job):gsub("_ck_%x+", "_ck_"):gsub('("connect%-proxy%-web)%-%x+"', '%1-"')
  return json.decode((text:gsub('"EnvoyGatewayBindAddresses":{}', '"EnvoyGatewayBindAddresses":null')))
end

--- A stand-in that takes configuration entries. With `keeps_services` it also holds the services itself, in
--- `services`, since the real one refuses gateways and transparent proxies.
function mesh.stand_in(options)
  local consul = StandIn.start(options)
  local routes, describe = consul.routes, consul.routes["GET /v1/agent/self"]
  consul.services = {}
  routes["PUT /v1/config"] = function()
    return 200, true
  end
  routes["GET /v1/agent/self"] = function()
    local _, agent = describe()
    agent.DebugConfig.DNSAddrs, agent.xDS = { "udp://172.26.64.1:8600" }, consul.xds
    return 200, agent
  end
  if not (options or {}).keeps_services then
    return consul
  end
  routes["PUT /v1/agent/service/register"] = function(noted)
    local id, sidecar = noted.body.ID, (mesh.sparse(noted.body.Connect) or {}).SidecarService
    for each, body in pairs({ [id] = noted.body, [id .. "-sidecar-proxy"] = sidecar }) do
      consul.services[each] = body
      routes["GET /v1/agent/service/" .. each] = function()
        return 200, { ID = each }
      end
      routes["PUT /v1/agent/service/deregister/" .. each] = function()
        consul.services[id], consul.services[id .. "-sidecar-proxy"] = nil, nil
        return 200, ""
      end
    end
    return 200, ""
  end
  routes["GET /v1/agent/services"] = function()
    local listed = {}
    for id in pairs(consul.services) do
      listed[id] = { ID = id }
    end
    return 200, listed
  end
  routes["PUT /v1/agent/check/register"] = routes["PUT /v1/config"]
  return consul
end

--- As its bootstrap, it prints how it was called.
local CONSUL = [[
#!/bin/sh
printf '{"args":"%s","token":"%s","ssl":"%s %s","auth":"%s"}' "$*" "$CONSUL_HTTP_TOKEN" \
  "$CONSUL_HTTP_SSL" "$CONSUL_HTTP_SSL_VERIFY" "$CONSUL_HTTP_AUTH"
]]

--- It keeps its arguments in a file that is named after the allocation.
local CONSUL_CNI = [[
#!/bin/sh
[ "$CNI_COMMAND" ] || exec echo "CNI consul-cni plugin v1.5.0"
[ "$CNI_COMMAND" != ADD ] || printf %s "$CNI_ARGS" >"$(dirname "$0")/$CNI_CONTAINERID"
exec python3 -c 'import json, sys; print(json.dumps(json.load(sys.stdin).get("prevResult", {})))'
]]

--- Options for an agent that has bridge networks and fingerprints Consul, and the directory of its stand-in
--- programs. `consul` is the text of that program, or "real". The test must require `tests.lib.engines` first.
function mesh.agent_options(config, consul)
  if not os.getenv("DROVER_TEST_CONTAINED") then
    (os.getenv("CI") and error or test.skip)("needs root and cgroup v1")
  end
  local directory = test.directory()
  local real = consul == "real" and ('#!/bin/sh\nexec %s "$@"'):format(test.need("consul"))
  for name, text in pairs({ consul = real or consul or CONSUL, ["consul-cni"] = CONSUL_CNI }) do
    assert(fs.write(directory .. "/" .. name, text, tonumber("755", 8)))
  end
  local plugins = cluster.block("client", ('cni_path = "/usr/lib/cni:%s"'):format(directory))
  return {
    config = plugins .. require("tests.lib.consul").FINGERPRINT .. mesh.hcl(config or ""),
    env = { PATH = directory .. ":" .. os.getenv("PATH") },
  },
    directory
end

--- The events of a task in a job's first allocation, as one line.
function mesh.events(agent, job, task)
  local messages = tables.map(agent:allocs(job)[1].TaskStates[task].Events, function(event)
    return event.DisplayMessage
  end)
  return table.concat(messages, " | ")
end

--- A job's allocation, once all its tasks run.
function mesh.running(agent, job)
  return test.wait_for("the tasks of " .. job, function()
    local placed = agent:allocs(job)[1] or error(json.encode(agent:get("/v1/job/" .. job .. "/evaluations")))
    local alloc = agent:get("/v1/allocation/" .. placed.ID)
    for name, state in pairs(alloc.TaskStates) do
      assert(state.State == "running", name .. ": " .. mesh.events(agent, job, name))
    end
    return alloc.ClientStatus == "running" and alloc
  end)
end

--- A file of an allocation, once it is there.
function mesh.file(agent, alloc, path)
  return test.wait_for(path, function()
    return require("util.files").read(("%s/alloc/%s/%s"):format(agent.data_dir, alloc.ID, path))
  end)
end

--- The variables of a task from `TASK` or `NO_ENVOY` that have to do with the mesh.
function mesh.variables(agent, alloc, task)
  local found = {}
  for name, value in mesh.file(agent, alloc, task .. "/local/env"):gmatch("([^=%z]+)=([^%z]*)") do
    found[name] = tables.filter({ "^CONSUL_", "^NOMAD_ENVOY", "^NOMAD_UPSTREAM" }, function(start)
      return name:find(start)
    end)[1] and value
  end
  return found
end

return mesh
