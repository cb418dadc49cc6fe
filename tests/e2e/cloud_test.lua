--- The clouds, as stand-ins on loopback. Every endpoint is overridden, and the firmware is a folder
--- that is mounted in this file's own namespace.
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local files = require("util.files")
local fs = require("core.fs")
local http = require("net.http.server")
local json = require("json")
local process = require("process")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")
local url = require("net.url")

local block = cluster.block

local FIRMWARE = {
  aws = { "sys_vendor", "Amazon EC2" },
  gce = { "product_name", "Google Compute Engine" },
  azure = { "chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77" },
  none = { "sys_vendor", "Acme" },
}
local CLIENT = [[
client {
  enabled           = true
  network_interface = "lo"
  options           = { "fingerprint.denylist" = "consul" }
}
]]

local function set_firmware(name)
  local directory = test.directory()
  assert(files.make_directories(directory .. "/dmi/id"))
  assert(fs.write(("%s/dmi/id/%s"):format(directory, FIRMWARE[name][1]), FIRMWARE[name][2] .. "\n"))
  test.equal(assert(process.run({ "mount", "--bind", directory, "/sys/class" })).code, 0)
  test.cleanup(function()
    process.run({ "umount", "/sys/class" })
  end)
end

--- Serves `routes`, by path: a text, a value for JSON, or a function of the query and the exchange
--- that gives one. Returns its origin, the environment that points at it, and the paths asked for.
local function stand_in(routes, tls_material)
  local asked, options = {}, {}
  options.admit = tls_material
    and function(connection)
      return require("net.tls").accept(connection, tls_material, false, connection:read() or "")
    end
  local listener = assert(http.listen("127.0.0.1", 0, function(exchange)
    local path, query = exchange.target:match("^([^?]*)%??(.*)$")
    local reply = routes[path]
    asked[#asked + 1] = path
    if type(reply) == "function" then
      reply = reply(url.parse_query(exchange.body ~= "" and exchange.body or query), exchange)
    end
    exchange:respond(reply and 200 or 404, "", type(reply) == "table" and json.encode(reply) or reply or "no")
  end, options))
  test.cleanup(function()
    listener:close()
  end)
  local origin, env = "http://127.0.0.1:" .. listener.port, { HOME = test.directory() }
  for name in pairs(require("core.sys").environ()) do
    if name:find("^AWS_") or name:find("^ARM_") or name:find("^GOOGLE_") then
      env[name] = false
    end
  end
  for name in
    ("AWS_EC2_METADATA_SERVICE_ENDPOINT GCE_METADATA_HOST AZURE_POD_IDENTITY_AUTHORITY_HOST AZURE_AUTHORITY_HOST"):gmatch(
      "%S+"
    )
  do
    env[name] = origin
  end
  return origin, env, asked
end

local function with_header(name, value, reply)
  return function(query, exchange)
    if (exchange.headers[name] or ""):find(value, 1, true) then
      return type(reply) == "function" and reply(query) or reply
    end
  end
end

--- Starts a client that has only `entry` to find `server` by, and returns its node.
local function node_joining(server, entry, env)
  local join = block("client", block("server_join", ("retry_join = [%s]"):format(json.encode(entry))))
  local client = cluster.agent("", { config = CLIENT .. join, env = env }):start()
  local stub = test.wait_for("the node", function()
    return tables.find(server:get("/v1/nodes"), "Name", client.name)
  end)
  return server:get("/v1/node/" .. stub.ID), client
end

local function start(cloud)
  cluster.only_drover("not every endpoint of Nomad's can be overridden")
  local server = cluster.server()
  set_firmware(cloud)
  return server
end

local function ec2(ip, key)
  local page = "<DescribeInstancesResponse xmlns='x'><reservationSet><item><instancesSet>%s</instancesSet></item>"
    .. "</reservationSet>%s</DescribeInstancesResponse>"
  local instance = "<item><reason/><privateIpAddress>%s</privateIpAddress></item>"
  return with_header("authorization", "Credential=" .. key .. "/", function(query)
    if query["Filter.1.Name"] == "tag:role" and query["Filter.1.Value.1"] == "a server" then
      return query.NextToken == "more" and page:format(instance:format(ip), "")
        or page:format("", "<nextToken>more</nextToken>")
    end
  end)
end

test.case("on AWS a client describes its instance, and finds servers with its role", function()
  local server = start("aws")
  local routes = { ["/latest/api/token"] = "session", ["/"] = ec2(server.ip, "ROLEKEY") }
  for path, value in pairs({
    ["instance-id"] = "i-1",
    ["instance-type"] = "m5.large",
    ["placement/availability-zone"] = "eu-west-1a",
    ["placement/region"] = "eu-west-1",
    ["iam/security-credentials/"] = "worker",
    ["iam/security-credentials/worker"] = { AccessKeyId = "ROLEKEY", SecretAccessKey = "s", Token = "t" },
  }) do
    routes["/latest/meta-data/" .. path] = with_header("x-aws-ec2-metadata-token", "session", value)
  end
  local origin, env = stand_in(routes)
  local node = node_joining(server, 'provider=aws tag_key=role tag_value="a server" endpoint=' .. origin, env)
  test.equal(node.Attributes["platform.aws.instance-type"], "m5.large")
  test.equal(node.Attributes["unique.platform.aws.instance-id"], "i-1")
  test.equal(node.Attributes["unique.platform.aws.public-ipv4"], nil)
  test.equal(node.Links, { ["aws.ec2"] = "eu-west-1a.i-1" })
end)

test.case("off the clouds no metadata is read, and given credentials serve but are not shown", function()
  local server = start("none")
  local origin, env, asked = stand_in({ ["/"] = ec2(server.ip, "GIVEN") })
  local entry = 'provider=aws region=r tag_key=role tag_value="a server" endpoint=' .. origin
  local _, client = node_joining(server, entry .. " access_key_id=GIVEN secret_access_key=hush", env)
  assert(not client:http("GET", "/v1/agent/self").body:find("hush"), "the secret is shown")

  local join = block("server", block("server_join", ("start_join = [%s]"):format(json.encode(entry))))
  local second = cluster.joining_server(3, {}, { config = join, env = env })
  test.equal(second:spawn().process:wait(), 1)
  test.contains(second:log(), "firmware does not name aws")
  second.env.AWS_SHARED_CREDENTIALS_FILE = second:write(
    "credentials",
    "[other]\r\naws_access_key_id=X\r\n[default]\r\naws_access_key_id = GIVEN\r\naws_secret_access_key = s\r\n"
  )
  servers.wait_members(second:start(), { server }, "alive")
  test.equal(tables.set(asked), { ["/"] = true })
end)

test.case("on GCE a client describes its instance, and finds servers as itself or with a key", function()
  local server = start("gce")
  local function zone(ip)
    return {
      instances = {
        { tags = { items = { "boss" } }, networkInterfaces = { { networkIP = ip } } },
        { name = "other" },
      },
    }
  end
  local routes = {
    ["/compute/v1/projects/p1/aggregated/instances"] = with_header(
      "authorization",
      "Bearer granted",
      function(query)
        return query.pageToken and { items = { ["zones/us-a"] = zone(server.ip) } }
          or { items = { ["zones/eu-a"] = zone("not an address") }, nextPageToken = "more" }
      end
    ),
  }
  for path, value in pairs({
    ["instance/"] = {
      zone = "projects/1/zones/us-a",
      tags = { "web", "unique.one" },
      networkInterfaces = { { network = "projects/1/networks/default", ip = "10.0.0.2" } },
    },
    ["instance/id"] = "18446744073709551615",
    ["instance/service-accounts/default/token"] = { access_token = "granted" },
    ["project/project-id"] = "p1",
  }) do
    routes["/computeMetadata/v1/" .. path] = with_header("metadata-flavor", "Google", value)
  end
  local origin, env = stand_in(routes)
  local entry = "provider=gce tag_value=boss zone_pattern=us-.* endpoint=" .. origin
  local attributes = node_joining(server, entry, env).Attributes
  test.equal(attributes["unique.platform.gce.id"], "18446744073709551615")
  test.equal(attributes["platform.gce.zone"], "us-a")
  test.equal(
    { attributes["platform.gce.tag.web"], attributes["unique.platform.gce.tag.one"] },
    { "true", "true" }
  )
  test.equal(attributes["unique.platform.gce.network.default.ip"], "10.0.0.2")

  local key = assert(process.run({ "openssl", "genrsa", "2048" })).stdout
  local public = assert(process.run({ "openssl", "rsa", "-pubout" }, { stdin = key })).stdout
  routes["/computeMetadata/v1/instance/service-accounts/default/token"] = nil
  routes["/token"] = function(form)
    return json.decode(assert(crypto.jwt_verify(form.assertion, "RS256", public))).iss == "me"
      and { access_token = "granted" }
  end
  local account =
    { type = "service_account", client_email = "me", private_key = key, token_uri = origin .. "/token" }
  node_joining(server, entry .. " credentials_file=" .. server:write("key.json", json.encode(account)), env)
end)

test.case("on Azure a client describes its machine, and finds servers by tag or by scale set", function()
  local server = start("azure")
  local interface = {
    tags = { role = "boss" },
    properties = { ipConfigurations = { { properties = { privateIPAddress = server.ip } } } },
  }
  local by_tag = "/subscriptions/s1/providers/Microsoft.Network/networkInterfaces"
  local by_set =
    "/subscriptions/s2/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/set/networkInterfaces"
  local origin, env
  origin, env = stand_in({
    ["/metadata/instance"] = with_header("metadata", "true", {
      compute = {
        vmId = "vm1",
        vmSize = "D2",
        zone = "",
        subscriptionId = "s1",
        tagsList = { { name = "team", value = "a" } },
      },
    }),
    ["/metadata/identity/oauth2/token"] = with_header("metadata", "true", { access_token = "managed" }),
    ["/t1/oauth2/v2.0/token"] = function(form)
      return form.client_secret == "a&b" and { access_token = "granted" }
    end,
    [by_tag] = with_header("authorization", "Bearer managed", function(query)
      return query.page and { value = { interface }, nextLink = json.null }
        or { nextLink = origin .. by_tag .. "?page=2" }
    end),
    [by_set] = with_header("authorization", "Bearer granted", { value = { interface } }),
  })
  local node = node_joining(server, "provider=azure tag_name=role tag_value=boss endpoint=" .. origin, env)
  test.equal(
    { node.Attributes["platform.azure.vm-size"], node.Attributes["platform.azure.tag.team"] },
    { "D2", "a" }
  )
  test.equal(node.Attributes["platform.azure.zone"], nil)
  test.equal(node.Links, { azure = "vm1" })
  local entry = "provider=azure resource_group=g vm_scale_set=set subscription_id=s2 tenant_id=t1 client_id=c"
  node_joining(server, entry .. " secret_access_key=a&b endpoint=" .. origin, env)
end)

test.case("a cloud's API is reached over HTTPS, and only with a certificate that is trusted", function()
  local server = start("none")
  local pki = require("tests.lib.pki").new()
  local cert, key = pki:pair("server")
  local material = assert(require("tls.registry").open({ cert_file = cert, key_file = key }))
  local origin, env = stand_in({ ["/"] = ec2(server.ip, "GIVEN") }, material)
  local entry =
    'provider=aws region=r tag_key=role tag_value="a server" access_key_id=GIVEN secret_access_key=s'
  entry = entry .. " endpoint=" .. origin:gsub("^http", "https")
  local join = block("server", block("server_join", ("start_join = [%s]"):format(json.encode(entry))))
  local wary = cluster.joining_server(3, {}, { config = join, env = env })
  test.equal(wary:spawn().process:wait(), 1)
  test.contains(wary:log(), "tls: ")
  node_joining(server, entry, tables.merge(env, { SSL_CERT_FILE = pki.ca }))
end)

test.case("a metadata service that answers nonsense does not stop a client", function()
  local server = start("azure")
  local _, env = stand_in({ ["/metadata/instance"] = { compute = 7 } })
  local _, client = node_joining(server, server.ip, env)
  test.contains(client:log(), "cannot read the cloud's metadata")
end)

return test.run()
