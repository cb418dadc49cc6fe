local config = require("config")
local flags = require("config.flags")
local fs = require("core.fs")
local ip = require("util.ip")
local json = require("json")
local process = require("process")
local schema = require("schema")
local sockaddr = require("config.sockaddr")
local test = require("tests.lib.test")

local DROVER = fs.realpath("/proc/self/exe")
local PAIR = { "tests/hcl/agent_first.hcl", "tests/hcl/agent_second.json" }
local SERVER = 'data_dir = "/data"\nserver { enabled = true }\n'

local function file(text)
  local path = test.directory() .. "/agent.hcl"
  assert(fs.write(path, text))
  return path
end

local function dev(text)
  return config.load({ file(text) }, { DevMode = true })
end

test.case("later files win, but their zeros do not", function()
  local loaded = assert(config.load(PAIR, { DevMode = true }))
  local client = loaded.Client
  test.equal({ loaded.Region, loaded.Datacenter, loaded.LeaveOnInt }, { "west", "b", true })
  test.equal({ client.NodeClass, client.Reserved.CPU, client.Reserved.MemoryMB }, { "large", 50, 100 })
  test.equal({ loaded.Server.NumSchedulers, client.NoHostUUID }, { 0, false })
  test.equal(client.Meta, { rack = "2", ["a.b"] = "true", speed = "1.50" })
  test.equal(
    loaded.Plugins,
    { { Name = "absent", Args = { "a" }, Config = { mount = { { path = "/" } }, ports = { 1, 2 } } } }
  )
  test.equal(
    loaded.AdvertiseAddrs,
    { HTTP = "localhost:8000", RPC = "127.0.0.1:4647", Serf = "127.0.0.1:5648" }
  )
  test.equal(loaded.Files, PAIR)
end)

--- Drops what only one of the two shows, and makes null and empty alike.
local function comparable(value, model)
  if type(value) ~= "table" then
    return value ~= json.null and value or nil
  end
  local kept = {}
  for key, item in pairs(value) do
    if math.type(key) or type(model) ~= "table" or model[key] ~= nil then
      kept[key] = comparable(item, type(model) == "table" and model[key])
    end
  end
  return next(kept) and kept or nil
end

test.case("the merged whole is what Nomad's agent shows", function()
  local nomad, peer = test.need("nomad"), test.need("shared") .. "/peer/"
  test.need("root")
  local script = [["$0" agent -dev -config "$1" -config "$2" -config "$3" >&2 &
    until curl -sf 127.0.0.1:4646/v1/agent/self; do kill -0 $! || exit; sleep 0.1; done]]
  local paths = { peer .. "offline.hcl", table.unpack(PAIR) }
  local result = assert(process.run({ peer .. "isolated", "sh", "-c", script, nomad, table.unpack(paths) }))
  test.equal(result.code, 0, result.stderr)
  local ours = json.decode(schema.type("AgentConfig"):to_json(assert(config.load(paths, { DevMode = true }))))
  ours.Consuls[1].Declared = nil -- Nomad always looks for Consul
  local policy = ours.UI.ContentSecurityPolicy -- drover's page asks only its own agent, and shows files as blobs
  test.equal({ policy.ConnectSrc, table.remove(policy.ImgSrc) }, { { "'self'" }, "blob:" })
  policy.ConnectSrc = { "*" }
  test.equal(comparable(ours), comparable(json.decode(result.stdout).config, ours))
end)

test.case("a directory is read in order of name, and flags come last", function()
  local directory = test.directory()
  assert(fs.mkdir(directory .. "/c.hcl"))
  assert(fs.write(directory .. "/b.json", '{"region": "b", "client": {"servers": ["b"]}}'))
  assert(
    fs.write(directory .. "/a.hcl", '\u{FEFF}region = "a"\r\ndatacenter = "a"\r\nclient { servers = ["a"] }')
  )
  assert(fs.write(directory .. "/z.txt", "not HCL"))
  local options = require("cmd.lib.flags").parse(
    { flags = flags.list, offline = true },
    { "-dev", "-dc=flag", "-servers", "c,d", "-meta", "k=v=w", "-consul-ssl", "-retry-interval=1s" }
  )
  local loaded = assert(config.load({ directory }, assert(flags.to_config(options))))
  test.equal({ loaded.Region, loaded.Datacenter }, { "b", "flag" })
  test.equal({ loaded.Client.Servers, loaded.Client.Meta }, { { "a", "b", "c", "d" }, { k = "v=w" } })
  test.equal({ #loaded.Consuls, loaded.Consuls[1].EnableSSL }, { 1, true })
  test.fails("-meta: it must be KEY=VALUE", flags.to_config({ meta = { "k" } }))
  test.fails("-data-dir: it must be an absolute path", flags.to_config({ data_dir = "data" }))
end)

test.case("Consul is asked for by a block or a flag, and -dev-consul brings identities", function()
  assert(not assert(config.load({}, { DevMode = true })).Consuls[1].Declared)
  local loaded = assert(config.load({}, assert(flags.to_config({ dev_consul = true }))))
  local consul = loaded.Consuls[1]
  test.equal(
    { loaded.DevMode, consul.Declared, consul.TaskIdentity.Audience },
    { true, true, { "consul.io" } }
  )
end)

test.case("mistakes are named, with their places", function()
  for text, why in pairs({
    ['client { node_clas = "a" }'] = '1:10: Unsupported argument: "node_clas" is not expected here. Did you mean "node_class"?',
    ["ports { http = 70000 }"] = "1:16: Invalid value for http: it must be at most 65535.",
    ['client { servers = "a" }'] = "a list in brackets is required",
    ["client { gc_interval = 5 }"] = 'a duration such as "30s" is required',
    ['client { enabled = "yes" }'] = "true or false is required",
    ["client = 1"] = "a block in braces is required",
    ['log_level = "loud"'] = "it must be trace",
    ['datacenter = "a*"'] = 'it cannot hold NUL or "*"',
    ['client { node_pool = "all" }'] = 'no node can join the node pool "all"',
    ['client { reserved { reserved_ports = "1-70000" } }'] = "from 1 to 65535",
    ['client { host_volume "a" {} }'] = '"path" must be set',
    ["client { min_dynamic_port = 40000 }"] = "is above client.max_dynamic_port",
    ['http_api_response_headers { A = "b\\r\\nC: d" }'] = "not a valid header",
    ["region = west"] = "text needs quotes",
    ['{"region": }'] = "Invalid JSON",
  }) do
    test.fails(why, dev(text))
  end
  test.fails("either server, client or dev mode", config.read({}))
  test.fails("data_dir", config.read({}, { Client = { Enabled = true } }))
  test.fails("missing.hcl", config.read({ "missing.hcl" }))
end)

test.case("secrets stay out of errors and JSON", function()
  local _, errors = dev('server { encrypt = "hunter2" }\nacl { replication_tokn = "hunter2" }')
  test.contains(errors, "in base64")
  test.contains(errors, 'Did you mean "replication_token"?')
  assert(not errors:find("hunter2"), errors)
  local loaded = assert(dev([[
    acl { replication_token = "hunter2" }
    consul { token = "hunter2", auth = "a:hunter2" }
    vault { token = "hunter2" }
    keyring "transit" { token = "hunter2" }
    telemetry { circonus_api_token = "hunter2" }]]))
  test.equal(loaded.KEKProviders[1].Config.token, "hunter2")
  assert(not schema.type("AgentConfig"):to_json(loaded):find("hunter2"))
end)

test.case("num_schedulers runs from 0 to the number of CPUs", function()
  local cpus = require("core.sys").cpus()
  for count, allowed in pairs({ [-1] = false, [0] = true, [cpus] = true, [cpus + 1] = false }) do
    test.equal(dev(("server { num_schedulers = %d }"):format(count)) ~= nil, allowed, tostring(count))
  end
end)

test.case("a setting is honoured, refused or warned of", function()
  test.equal({ config.check_supported(assert(dev("consul { auto_advertise = false }"))) }, { {}, {} })
  local errors, warnings = config.check_supported(assert(dev([[
    sentinel { import "a" { path = "/a" } }
    eventlog { enabled = true, colour = "red" }
    tls { tls_min_version = "tls10" }]])))
  test.equal(errors, {
    "tls.tls_min_version is not supported by this version of drover unless it is tls12 or tls13",
    "sentinel.import is not supported by this version of drover",
  })
  test.equal(warnings[1], "eventlog has no effect: it is for Windows")
  test.contains(warnings[2], '"colour" is not a setting here')
end)

test.case("the table of support names only real settings", function()
  local layout = require("hcl.layout")
  local support = require("config.support")
  for path in pairs(require("util.tables").merge(support.verdicts, support.partly)) do
    local record = "AgentConfig"
    for name in path:gmatch("[^.]+") do
      record = assert(layout.of(record).entries[name], path).record
    end
  end
end)

test.case("addresses", function()
  local loaded =
    assert(dev('addresses { http = "127.0.0.2 ::1" }\nadvertise { rpc = "::1", serf = "[::1]:1" }'))
  test.equal(loaded.Addresses, { HTTP = "127.0.0.2 ::1", RPC = "127.0.0.1", Serf = "127.0.0.1" })
  test.equal(loaded.AdvertiseAddrs, { HTTP = "127.0.0.2:4646", RPC = "[::1]:4647", Serf = "[::1]:1" })
  test.fails("advertise.http: other machines", config.load({ file(SERVER .. 'bind_addr = "127.0.0.1"') }))
  test.fails("gives several values", dev('bind_addr = "127.0.0.1 127.0.0.2"'))
  test.fails("matches nothing", dev('bind_addr = "{{ GetInterfaceIP `^absent$` }}"'))
end)

test.case("address templates", function()
  local machine = {}
  for name, address, bits in
    ([[
    lo 127.0.0.1/8  docker0 172.17.0.1/16  eth0 fe80::1/64  eth0 fd00::5/64  eth0 10.0.0.5/24
    eth1 8.8.8.8/30]]):gmatch("(%S+) (%S+)/(%d+)")
  do
    machine[#machine + 1] =
      { name = name, bytes = ip.parse(address), bits = tonumber(bits), default = name == "eth0" }
  end
  for template, want in pairs({
    ["{{ GetPrivateIP }}:80"] = "10.0.0.5:80",
    ["{{GetPrivateIPs}}"] = "172.17.0.1 10.0.0.5 fd00::5",
    ["a {{- GetPublicIP -}} b"] = "a8.8.8.8b",
    ['{{ GetInterfaceIP "eth0" }}'] = "10.0.0.5",
    ['{{ GetPrivateInterfaces | include "network" "172.16.0.0/12" | attr "name" }}'] = "docker0",
    ['{{ GetAllInterfaces | exclude "name" "^(lo|docker)" | include "flags" "forwardable" | sort "-type,size" | join "address" "," }}'] = "fd00::5,10.0.0.5,8.8.8.8",
    ['{{ GetDefaultInterfaces | exclude "type" "IPv6" | attr "netmask" }}'] = "255.255.255.0",
    ['{{ attr "network" (GetAllInterfaces | include "rfc" "1918" | offset 1 | limit 1) }}'] = "10.0.0.0",
    ['{{ GetAllInterfaces | unique "name" | join "name" " " }}'] = "lo docker0 eth0 eth1",
    ['{{ range GetPrivateInterfaces | limit 2 }}{{ attr "address" . }};{{ end }}'] = "10.0.0.5;fd00::5;",
    ['{{ with $all := GetAllInterfaces | include "name" "wg" }}{{ attr "address" $all }}{{ else }}::1{{ end }}'] = "::1",
    ['{{ or (GetInterfaceIP "wg0") GetPrivateIP | printf "%s:1" }}'] = "10.0.0.5:1",
  }) do
    test.equal({ sockaddr.expand(template, machine) }, { want }, template)
  end
  test.fails('Did you mean "GetPrivateIP"?', sockaddr.expand("{{ GetPrivateIp }}", machine))
  test.fails("it gives a list", sockaddr.expand("{{ GetAllInterfaces }}", machine))
  test.fails("takes string", sockaddr.expand("{{ GetInterfaceIP }}", machine))
  test.fails("unclosed action", sockaddr.expand("{{ GetPrivateIP", machine))
end)

test.case("an audit block that cannot be honoured is refused", function()
  local function sink(setting)
    return dev(('audit {\n enabled = true\n sink "a" { path = "/a", %s }\n}'):format(setting))
  end
  assert(sink('mode = "640"'))
  test.fails("octal", sink('mode = "0999"'))
  test.fails("best-effort", sink('delivery_guarantee = "maybe"'))
  test.fails("file", sink('type = "syslog"'))
  test.fails("only one is supported", dev('audit {\n sink "a" {}\n sink "b" {}\n}'))
  test.fails("no data_dir", dev("audit { enabled = true }"))
end)

test.case("config validate", function()
  local result = assert(
    process.run({ DROVER, "config", "validate", file(SERVER .. 'sentinel { import "a" { path = "/a" } }') })
  )
  test.equal({ result.code, result.stdout }, { 0, "Configuration is valid!\n" })
  test.contains(result.stderr, "the agent will not start: sentinel.import")
  result = assert(process.run({ DROVER, "config", "validate", file(SERVER .. "regoin = 1") }))
  test.equal({ result.code, result.stdout }, { 1, "" })
  test.contains(result.stderr, "Configuration is invalid")
end)

test.case("real configurations are valid", function()
  local directory = test.need("shared") .. "/corpus/agent/"
  for _, name in ipairs(fs.list(directory)) do
    assert(config.read({ directory .. name }))
  end
end)

test.case("the reference is current", function()
  local support = require("config.support")
  local function remark(path, field)
    local verdict = support.verdict(path)
    if support.partly[path] then
      return ("**Refused** unless it is %s."):format(support.partly[path][1])
    elseif verdict == nil then
      return not field.type:find("Config$") and "**Refused.**" or nil
    end
    return verdict ~= true and "**No effect.**" or nil
  end
  local page = require("schema.reference").render({
    title = "Configuration reference",
    introduction = [[
Every setting of an [agent's configuration](configuration.md). This page is generated from `lua/schema/config`.

The agent will not start if a setting marked **Refused** differs from its default. It warns of one marked **No effect**.]],
    record = "AgentConfig",
    remark = remark,
  })
  require("tests.lib.generated")("docs/configuration-reference.md", page)
end)

return test.run()
