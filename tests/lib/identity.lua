--- What the tests of workloads' and nodes' identities share.
local cluster = require("tests.lib.cluster")
local fs = require("core.fs")
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local remote = require("api.remote")
local rpc = require("net.rpc")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local identity = {}

--- A token's claims and its key's ID, once an independent library has verified it from the JWKS.
function identity.verified(server, token, audience)
  local url = server.address .. "/.well-known/jwks.json"
  local command = { "/usr/bin/python3", "tests/lib/verify_jwt.py", url, audience or "nomadproject.io" }
  local result = assert(process.run(command, { stdin = token, env = { no_proxy = "*" } }))
  assert(result.code == 0, result.stderr)
  local found = json.decode(result.stdout)
  return found.claims, found.header.kid
end

function identity.path_of(client, alloc, name)
  return ("%s/alloc/%s/%s"):format(client.data_dir, alloc.ID, name)
end

--- Waits for a line of a file in the agent's directory.
function identity.line(agent, name, number)
  return test.wait_for(("line %d of %s"):format(number or 1, name), function()
    return agent:lines(name)[number or 1]
  end)
end

--- Makes requests of a task's socket, whose own path is too long to dial.
function identity.task_api(client, alloc, name)
  local link = ("%s/%s.sock"):format(client.directory, name)
  assert(fs.symlink(identity.path_of(client, alloc, name .. "/secrets/api.sock"), link))
  return function(verb, target, token, body)
    local connection = http.new("unix:" .. link)
    local response, problem =
      connection:request(verb, target, { Authorization = token and "Bearer " .. token }, body)
    connection:close()
    return assert(response, problem)
  end
end

--- Declares a case for the agents under test, and for each of drover's halves with Nomad's other one.
function identity.pairings(name, body)
  test.case(name, function()
    body(cluster.subject, cluster.subject)
  end)
  for _, pair in ipairs({ { "drover", "nomad" }, { "nomad", "drover" } }) do
    test.case(("%s (%s server, %s client)"):format(name, pair[1], pair[2]), function()
      cluster.only_drover("it names its agents")
      body(pair[1], pair[2])
    end)
  end
end

local Node = {}
Node.__index = Node

--- A node that exists only as calls to a server. It has not registered.
function identity.node(server, fields)
  local session = assert(rpc.dial(server.ip .. ":4647", require("api.service")({})))
  test.cleanup(function()
    session:close()
  end)
  local record = tables.merge({
    ID = sys.uuid(),
    SecretID = sys.uuid(),
    Name = "by-hand",
    Datacenter = "dc1",
    NodePool = "default",
    Attributes = {
      ["nomad.version"] = "1.11.3",
      ["consul.version"] = "1.20.0",
      ["nomad.service_discovery"] = "true",
    },
    Drivers = { raw_exec = { Detected = true, Healthy = true } },
    NodeResources = {
      Cpu = { CpuShares = 1000 },
      Processors = { Topology = { Nodes = { 0 }, Cores = { { ID = 0, Grade = true, BaseSpeed = 1000 } } } },
      Memory = { MemoryMB = 1000 },
      Disk = { DiskMB = 10000 },
      Networks = { { Mode = "host", Device = "lo", IP = "127.0.0.1", CIDR = "127.0.0.1/32", MBits = 1000 } },
    },
  }, fields)
  return setmetatable({ session = session, record = record, token = record.SecretID }, Node)
end

function Node:call(method, request)
  return remote.call(
    self.session,
    method,
    tables.merge({ Region = "global", AuthToken = self.token }, request)
  )
end

function Node:register(token)
  return self:call("Node.Register", { Node = self.record, AuthToken = token or "" })
end

function Node:beat(request)
  return self:call("Node.UpdateStatus", tables.merge({ NodeID = self.record.ID, Status = "ready" }, request))
end

return identity
