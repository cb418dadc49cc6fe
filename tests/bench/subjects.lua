--- The programs that are compared, and their agents. Both get the same configuration and flags.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local measure = require("tests.bench.measure")
local process = require("process")
local sdk = require("sdk")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

local subjects = {}

local OFFLINE = require("tests.lib.agent").OFFLINE

local SERVER = [[
name      = "NAME"
bind_addr = "IP"
advertise {
  http = "IP"
  rpc  = "IP"
  serf = "IP"
}
server {
  enabled          = true
  bootstrap_expect = COUNT
}
]]

local JOIN = [[
server {
  server_join {
    retry_join     = ["127.0.0.1", "127.0.0.2"]
    retry_interval = "1s"
  }
}
]]

local CLIENT = [[
client {
  enabled           = true
  network_interface = "lo"
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
]]

local ROLES = { dev = "", server = SERVER, both = SERVER .. CLIENT }

local Agent = {}
Agent.__index = Agent

--- Adds to the configuration of an agent that has not been started.
function Agent:configure(text)
  local path = ("%s/more-%d.hcl"):format(self.directory, #self.args)
  assert(fs.write(path, text))
  tables.extend(self.args, { "-config", path })
  return self
end

--- Returns as soon as the process exists.
function Agent:start()
  self.client = assert(sdk.connect({ address = "http://" .. self.ip .. ":4646" }))
  self.started = sys.steady()
  self.child = assert(process.spawn(self.args, { stdout = { file = self.subject.log }, stderr = "stdout" }))
  if self.subject.stacks then
    async.spawn(self.profile, self)
  end
  return self
end

--- Adds to the subject's profile for as long as this process lives. An agent that wants a token is left out.
function Agent:profile()
  local child, rest = self.child, ""
  local response
  local client = assert(sdk.connect({ address = "http://" .. self.ip .. ":4646" }))
  repeat
    async.sleep(50 * duration.MILLISECOND)
    local _, status
    response, _, status = client.Agent.Profile({ Seconds = 3600 })
  until response or status == 403 or not child:alive()
  local bytes = response and response:read()
  while bytes do
    rest = require("cmd.lib.views.profile").add(self.subject.stacks, rest .. bytes)
    bytes = response:read()
  end
end

--- Tries every two milliseconds until `probe` returns something, for as long as the agent lives.
function Agent:poll(what, probe)
  local deadline = sys.steady() + 2 * duration.MINUTE
  while true do
    local value, problem = probe()
    if value then
      return value
    end
    assert(self.child:alive(), "the agent ended before " .. what)
    assert(sys.steady() < deadline, ("timed out before %s: %s"):format(what, problem))
    async.sleep(2 * duration.MILLISECOND)
  end
end

function Agent:wait_until_ready()
  self:poll("it was ready", function()
    local nodes, problem = self.client.Node.List()
    return nodes and (self.role == "server" or nodes[1] and nodes[1].Status == "ready"), problem
  end)
  -- Nomad refuses a node that registers before its first key, and making that key takes a processor.
  self:poll("it had a key", function()
    local response, problem = self.client:open("GET", "/.well-known/jwks.json")
    return response and (response:read_all() or ""):find('"kid"'), problem
  end)
  return self
end

--- Registers a job that is already JSON.
function Agent:submit(body)
  local response, problem = self.client:open("PUT", "/v1/jobs", nil, body)
  return response and response:read_all(), problem
end

function Agent:kill()
  self.client:close()
  self.child:signal("SIGKILL")
  self.child:wait()
end

--- Its tasks and helpers are ended too, so that they do not weigh on what runs next.
function Agent:__close()
  local family = tables.map(measure.family(self.child.pid), tostring)
  process.run({ "sh", "-c", 'kill -KILL "$@"', "kill", table.unpack(family) })
  self:kill()
  require("tests.lib.agent").unmount_beneath(self.directory)
  files.remove_tree(self.directory)
end

local Subject = {}
Subject.__index = Subject

--- An agent that has not been started. `role` is "dev", "server", or "both" for a server and a client.
--- A server may be one, by `number`, of a `count` that form a cluster.
function Subject:agent(role, number, count)
  local ip = "127.0.0." .. (number or 1)
  local directory = assert(files.temporary_directory("agent-"))
  assert(fs.chmod(directory, tonumber("755", 8)))
  assert(fs.write(directory .. "/offline.hcl", OFFLINE))
  local args = { self.program, "agent", "-config", directory .. "/offline.hcl" }
  if role == "dev" then
    args[#args + 1] = "-dev"
  else
    local config = ROLES[role]:gsub("%u+", { NAME = "agent" .. (number or 1), IP = ip, COUNT = count or 1 })
    assert(fs.write(directory .. "/agent.hcl", config .. ((count or 1) > 1 and JOIN or "")))
    tables.extend(args, { "-config", directory .. "/agent.hcl", "-data-dir", directory .. "/data" })
  end
  return setmetatable({ subject = self, role = role, ip = ip, directory = directory, args = args }, Agent)
end

function Subject:last_words()
  return (files.read(self.log) or ""):sub(-2000)
end

local LOCATE = {
  drover = function()
    return assert(os.getenv("DROVER_BIN"))
  end,
  nomad = function()
    return test.need("nomad")
  end,
}

function subjects.find(only)
  local directory, found = assert(os.getenv("TMPDIR"), "start this with tests/bench/run"), {}
  for _, name in ipairs(only and { only } or { "drover", "nomad" }) do
    local located, original = pcall(LOCATE[name])
    if not located then
      return nil, ("cannot run %s: the subjects are drover, and nomad 1.11.3 (set NOMAD_BIN)"):format(name)
    end
    -- A copy shares no pages with the harness or another agent, which would flatter its PSS.
    local program = directory .. "/" .. name
    assert(process.run({ "cp", original, program }).code == 0, "cannot copy " .. original)
    assert(fs.sync(program))
    found[#found + 1] = setmetatable({ name = name, program = program, log = program .. ".log" }, Subject)
  end
  return found
end

return subjects
