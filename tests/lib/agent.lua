--- One agent under test; `tests.lib.cluster` makes them.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local sdk = require("sdk")
local tables = require("util.tables")
local test = require("tests.lib.test")

local Agent = {}
Agent.__index = Agent

--- Without this Nomad would look for clouds, Docker, Consul and updates.
Agent.OFFLINE = [[
disable_update_check = true
client {
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.denylist"      = "docker,podman"
  }
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
]]

local IDENTITY = [[
name      = "NAME"
data_dir  = "DATA"
bind_addr = "IP"
advertise {
  http = "IP"
  rpc  = "IP"
  serf = "IP"
}
]]

--- The management token of agents with the option `acl`, which their `client`, `http` and `cli` use.
Agent.ROOT = "00000000-1111-2222-3333-444444444444"

function Agent.new(fields, base, config)
  local self = setmetatable(fields, Agent)
  self.data_dir, self.cli_env = self.directory .. "/data", { NOMAD_CLI_SHOW_HINTS = "0" }
  if self.acl then
    self.token, self.cli_env.NOMAD_TOKEN = Agent.ROOT, Agent.ROOT
    base = base .. 'acl {\n  enabled = true\n  token_min_expiration_ttl = "1s"\n}\n'
  end
  self:write("offline.hcl", Agent.OFFLINE)
  self:write(
    "base.hcl",
    IDENTITY:gsub("%u+", { NAME = self.name, DATA = self.data_dir, IP = self.ip }) .. base
  )
  self:configure(config)
  self:connect()
  return self
end

--- Makes `client`, the SDK, and the link that `http` uses. With `tls` (the SDK's options), they use HTTPS.
function Agent:connect()
  self.address = (self.tls and "https://" or "http://") .. self.ip .. ":4646"
  self.client = assert(sdk.connect(tables.merge(self.tls, { address = self.address, token = self.token })))
  self.link = http.new(self.ip .. ":4646", self.client.http.tls)
  self.cli_env.NOMAD_CACERT, self.cli_env.NOMAD_TLS_SERVER_NAME =
    (self.tls or {}).ca_cert, (self.tls or {}).tls_server_name
  self.cli_env.NOMAD_CLIENT_CERT, self.cli_env.NOMAD_CLIENT_KEY =
    (self.tls or {}).client_cert, (self.tls or {}).client_key
end

--- Writes a file in the agent's directory, where the CLI runs, and returns its path.
function Agent:write(name, content)
  assert(fs.write(self.directory .. "/" .. name, content))
  return self.directory .. "/" .. name
end

--- Replaces the case's own part of the configuration, for the next start or reload.
function Agent:configure(config)
  self:write("extra.hcl", config)
end

--- The lines of a file in the agent's directory; none if it does not exist.
function Agent:lines(name)
  local lines = {}
  for line in (files.read(self.directory .. "/" .. name) or ""):gmatch("([^\n]*)\n") do
    lines[#lines + 1] = line
  end
  return lines
end

function Agent:log()
  return files.read(self.directory .. "/agent.log") or ""
end

--- Starts the process, and does not wait for it.
function Agent:spawn()
  local command = tables.extend(tables.extend({}, self.launcher), { self.program, "agent" })
  for _, name in ipairs({ "offline", "base", "extra" }) do
    tables.extend(command, { "-config", ("%s/%s.hcl"):format(self.directory, name) })
  end
  self.log_start = #self:log()
  self.process = assert(process.spawn(tables.extend(command, self.args), {
    env = tables.merge({ TMPDIR = self.directory }, self.env),
    stdout = { file = self.directory .. "/agent.log" },
    stderr = "stdout",
    session = true,
  }))
  return self
end

--- Starts the process, and waits until its HTTP port answers.
function Agent:start()
  self:spawn()
  test.wait_for(self.name .. " to listen", function()
    return not self:alive() or self:http("GET", "/v1/")
  end)
  assert(self:alive(), "the agent ended at its start")
  return self
end

function Agent:alive()
  return self.process ~= nil and self.process:alive()
end

--- SIGCONT goes only to one that was stopped: it would hang the leak check of one that is ending.
function Agent:signal(name)
  if name ~= "SIGCONT" or self.stopped then
    self.process:signal(name)
  end
  self.stopped = name == "SIGSTOP" or self.stopped and name ~= "SIGCONT"
end

--- Signals the agent, by default with SIGTERM, and returns its exit status.
function Agent:stop(signal)
  self.process:signal(signal or "SIGTERM")
  self.client:close()
  self.link:close()
  return (self.process:wait())
end

function Agent:kill()
  return self:stop("SIGKILL")
end

--- Tasks that outlive their agent keep their secrets/ mounted.
function Agent.unmount_beneath(directory)
  for _, mount in ipairs(require("client.disk").mounts()) do
    if mount.path:sub(1, #directory + 1) == directory .. "/" then
      require("core.exec").unmount(mount.path)
    end
  end
end

--- Ends it after a case. A Lua error or a sanitizer's report in its log fails the case.
function Agent:finish(failed)
  if self:alive() then
    self:signal("SIGCONT")
    local graceful = self.kind == "drover" and not failed
    if
      not async.timeout(20 * duration.SECOND, function()
        self:stop(graceful and "SIGTERM" or "SIGKILL")
      end)
    then
      self:kill()
      error(self.name .. " did not stop")
    end
  end
  Agent.unmount_beneath(self.directory)
  local log = self:log()
  local fault = not self.expect_errors and log:find("stack traceback")
    or log:find("Sanitizer")
    or log:find("runtime error:")
  if failed or fault then
    print(
      ("# log of %s:\n# %s"):format(
        self.name,
        log:sub(fault and math.max(1, fault - 600) or -3000):sub(1, 4000):gsub("\n", "\n# ")
      )
    )
  end
  assert(not fault, self.name .. " logged a fault")
end

--- Returns the response, whatever its status. A body that is a table is sent as JSON.
function Agent:http(verb, target, body, headers)
  headers = tables.merge({ ["X-Nomad-Token"] = self.token }, headers)
  return assert(self.link:request(verb, target, headers, type(body) == "table" and json.encode(body) or body))
end

--- Returns the decoded body of a response that must be 200; nil for null.
function Agent:api(verb, target, body)
  local response = self:http(verb, target, body)
  if response.status ~= 200 then
    error(("%s %s: %d %s"):format(verb, target, response.status, response.body:sub(1, 1000)), 2)
  end
  local value = response.body:find("%S") and json.decode(response.body)
  return value ~= json.null and value or nil
end

function Agent:get(target)
  return self:api("GET", target)
end

function Agent:put(target, body)
  return self:api("PUT", target, body)
end

--- Runs the CLI against it. Options: `stdin`, `env`, `program`, and `code` (0 by default; false for any).
function Agent:cli(args, options)
  options = options or {}
  local result = assert(process.run({ options.program or self.cli_program, table.unpack(args) }, {
    env = tables.merge({ NOMAD_ADDR = self.address, NOMAD_CLI_NO_COLOR = "1" }, self.cli_env, options.env),
    stdin = options.stdin,
    cwd = self.directory,
  }))
  if options.code ~= false and result.code ~= (options.code or 0) then
    error(
      ("`%s` exited %d: %s%s"):format(table.concat(args, " "), result.code, result.stdout, result.stderr),
      2
    )
  end
  return result
end

--- Submits a job's HCL, and returns its evaluation's ID. `$DIR` in it is the agent's directory.
function Agent:run(text)
  local output =
    self:cli({ "job", "run", "-detach", "-" }, { stdin = text:gsub("%$DIR", self.directory) }).stdout
  return output:match("Evaluation ID: (%S+)")
end

--- Waits until an evaluation is no longer pending, and returns it.
function Agent:wait_eval(id)
  return test.wait_for("evaluation " .. id, function()
    local eval = assert(self.client.Eval.GetEval({ EvalID = id }))
    return eval.Status ~= "pending" and eval
  end)
end

--- A job's allocations, from old to new; with `status`, only those that have that ClientStatus.
function Agent:allocs(job, status)
  local allocs = tables.filter(assert(self.client.Job.Allocations({ JobID = job })), function(alloc)
    return not status or alloc.ClientStatus == status
  end)
  table.sort(allocs, function(a, b)
    return a.CreateIndex < b.CreateIndex or a.CreateIndex == b.CreateIndex and a.Name < b.Name
  end)
  return allocs
end

--- Waits until exactly `count` (or one) of a job's allocations have the status, and returns them.
function Agent:wait_allocs(job, status, count, seconds)
  return test.wait_for(("%d %s allocations of %s"):format(count or 1, status, job), function()
    local allocs = self:allocs(job, status)
    return assert(#allocs == (count or 1) and allocs, #allocs .. " of them")
  end, seconds)
end

--- With the option `acl`, makes sure that the management token exists.
function Agent:bootstrap()
  if self.acl and not self.bootstrapped then
    local token, problem = self.client.ACL.Bootstrap({ BootstrapSecret = Agent.ROOT })
    self.bootstrapped = assert(token or problem:find("already done"), problem)
  end
end

--- The secret of a new token that has a new policy with these rules.
function Agent:grant(rules)
  local name = require("core.sys").uuid()
  assert(self.client.ACL.UpsertPolicies({ InPath = name, Name = name, Rules = rules }))
  local token = assert(self.client.ACL.UpsertTokens({ Type = "client", Policies = { name } }))
  return token.SecretID, token
end

--- As `http`, with another token; "" is none.
function Agent:as(token, verb, target, body)
  return self:http(verb, target, body, { ["X-Nomad-Token"] = token })
end

--- Waits for a leader, and for the first key: its write would surprise a test, and Nomad refuses clients without it.
function Agent:wait_leader()
  test.wait_for(self.name .. " to know a leader", function()
    return self:get("/v1/status/leader") ~= "" and self:get("/.well-known/jwks.json").keys[1]
  end)
  self:bootstrap()
  return self
end

--- Waits until its node is ready, as `via` or it itself says, and sets `node_id`.
function Agent:wait_ready(via)
  self.node_id = test.wait_for(self.name .. " to be ready", function()
    -- Nomad's client can outrun its own server's key, and then sleeps for half a minute.
    if
      not via
      and self.args[1] ~= "-dev"
      and self:log():find("client: error registering", self.log_start + 1, true)
    then
      self:wait_leader():kill()
      self:start()
    end
    local asked = via or self
    asked:bootstrap()
    local node = tables.find(assert(asked.client.Node.List()), "Name", self.name)
    return node and node.Status == "ready" and node.Drivers.raw_exec.Healthy and node.ID
  end, 60)
  return self
end

return Agent
