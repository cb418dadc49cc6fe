--- What access control costs: the same reads and writes on a server with it, and on one without.
local Servers = require("tests.bench.servers")
local measure = require("tests.bench.measure")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")

local ROUNDS, JOBS, CONNECTIONS = 9, 1500, 64
local RULES = 'namespace "*" { policy = "read" }\nnamespace "def*" { policy = "write" }'

--- Gives the agent's client a token that has its rights through a role.
local function sign_in(agent)
  local acl = agent.client.ACL
  agent.client.token = agent:poll("the bootstrap", acl.Bootstrap).SecretID
  assert(acl.UpsertPolicies({ InPath = "jobs", Name = "jobs", Rules = RULES }))
  assert(acl.UpsertRoles({ Name = "dev", Policies = { { Name = "jobs" } } }))
  agent:wait_until_ready()
  local secret = assert(acl.UpsertTokens({ Type = "client", Roles = { { Name = "dev" } } })).SecretID
  agent.client.token = sys.uuid()
  assert(select(3, agent.client.Job.List()) == 403, "access control is off")
  agent.client.token = secret
end

local function reads(agent)
  local header = "X-Nomad-Token: " .. agent.client.token
  local command = { "wrk", "-t1", "-c32", "-d1s", "-H", header, agent.client.address .. "/v1/job/web" }
  local report = assert(process.run(command)).stdout
  assert(not report:find("Non%-2xx") and not report:find("errors"), report)
  return tonumber(report:match("Requests/sec:%s*([%d.]+)"))
end

local function writes(agent, round, count)
  local began = sys.steady()
  measure.in_parallel(CONNECTIONS, count, function(number)
    assert(agent:submit(Servers.job(("job-%d-%d"):format(round, number))))
  end)
  return count / measure.ms_since(began)
end

return {
  alone = true,
  figures = {
    { key = "reads", label = "With ACLs: reads, of the rate without", unit = "share", at_least = 0.9 },
    { key = "writes", label = "With ACLs: new jobs, of the rate without", unit = "share", at_least = 0.9 },
  },
  run = function(subject, scale)
    local open <close> = subject:agent("server", 1):start():wait_until_ready()
    local guarded = subject:agent("server", 2)
    tables.extend(guarded.args, { "-acl-enabled" })
    local _ <close> = guarded:start()
    sign_in(guarded)
    open.client.token = guarded.client.token -- so that both are sent the same bytes
    local rounds, count = math.ceil(ROUNDS * scale), math.ceil(JOBS * scale)
    for _, agent in ipairs({ open, guarded }) do
      assert(agent:submit(Servers.job("web")))
    end
    local function share(rate)
      return measure.median(rounds, function(round)
        local rates = {}
        for _, agent in ipairs(round % 2 == 0 and { open, guarded } or { guarded, open }) do
          rates[agent] = rate(agent, round, count)
          Servers.drain(agent)
        end
        return rates[guarded] / rates[open]
      end)
    end
    return { reads = share(reads), writes = share(writes) }
  end,
}
