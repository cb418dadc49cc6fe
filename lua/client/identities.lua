--- The step that gives a task its workload identities, and renews those that expire.
---
--- The default one comes with the allocation. The others are saved with the task's progress, so a
--- restart of the agent changes none of them.
local async = require("async")
local backoff = require("client.backoff")
local drivers = require("drivers")
local duration = require("util.duration")
local events = require("client.events")
local paths = require("client.paths")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.identity")

local PRIVATE, OPEN = tonumber("600", 8), tonumber("644", 8)

--- The clock is looked at again this often, since it may have been set.
local LONGEST_SLEEP = duration.MINUTE
local SOONEST_RENEWAL = 500 * duration.MILLISECOND

---@class client.identities: client.TaskStep
local identities = {}

---@param task client.TaskRunner
---@param block table a WorkloadIdentity
---@return table? ClientSignedIdentity
local function held(task, block)
  return (task.progress.Identities or {})[block.Name]
end

--- Each identity of the task that has been signed, with its block.
---@param task client.TaskRunner
---@return table<table, string>
local function tokens_of(task)
  local tokens, default = {}, task.definition.Identity
  if default and task:identity_token() ~= "" then
    tokens[default] = task:identity_token()
  end
  for _, block in ipairs(task.definition.Identities or {}) do
    tokens[block] = (held(task, block) or {}).JWT
  end
  return tokens
end

---@param task client.TaskRunner
---@return table<string, string>
function identities.variables(task)
  local env = task.owner.state.ConsulTokens and require("consul.tokens").variables(task) or {}
  for block, token in pairs(tokens_of(task)) do
    if block.Env then
      env[block == task.definition.Identity and "NOMAD_TOKEN" or "NOMAD_TOKEN_" .. block.Name] = token
    end
  end
  return env
end

---@param task client.TaskRunner
---@param block table
---@param token string
---@return string? problem
local function write_file(task, block, token)
  if block.File then
    local usual = block == task.definition.Identity and "nomad_token" or ("nomad_%s.jwt"):format(block.Name)
    local path = block.Filepath ~= "" and paths.expand(task, block.Filepath) or "secrets/" .. usual
    local owner = paths.sole_reader(task)
    local _, problem = paths.write(task, path, token, { mode = owner and PRIVATE or OPEN, uid = owner })
    return problem and ("identity %q: %s"):format(block.Name, problem)
  end
end

--- The blocks whose identities it lacks, or whose time has come.
---@param task client.TaskRunner
---@param moment "RenewAt"|"ExpiresAt"
---@return table[] blocks, integer? wait until the next one's comes
local function due(task, moment)
  local blocks, wait, now = {}, nil, sys.now()
  for _, block in ipairs(task.definition.Identities or {}) do
    local signed = held(task, block)
    if not signed or block.TTL > 0 and signed[moment] <= now then
      blocks[#blocks + 1] = block
    elseif block.TTL > 0 then
      wait = math.min(wait or LONGEST_SLEEP, signed[moment] - now)
    end
  end
  return blocks, wait
end

--- Asks until the servers answer.
---@param task client.TaskRunner
---@param blocks table[]
---@return table reply, integer asked_at
local function ask(task, blocks)
  local client, failures = task.owner.client, 0
  local wanted = tables.map(blocks, function(block)
    return { AllocID = task.owner.id, WorkloadIdentifier = task.name, IdentityName = block.Name }
  end)
  while true do
    client.presence:wait_until_registered()
    local now = sys.now()
    local reply, problem = client:call("Alloc.SignIdentities", { Identities = wanted })
    if reply then
      return reply, now
    end
    failures = failures + 1
    local level = failures == 6 and "warn" or "debug"
    logger[level](logger, "cannot have identities signed", "alloc_id", task.owner.id, "error", problem)
    async.sleep(backoff(failures + 4))
  end
end

---@param task client.TaskRunner
---@param blocks table[]
---@return string? problem
local function fetch(task, blocks)
  local reply, now = ask(task, blocks)
  local fresh = {}
  for _, block in ipairs(blocks) do
    local signed = tables.find(reply.SignedIdentities, "IdentityName", block.Name)
    if not signed then
      local why = (tables.find(reply.Rejections, "IdentityName", block.Name) or {}).Reason
      return ("the servers did not sign the identity %q: %s"):format(block.Name, why or "no reason was given")
    end
    -- Up to a tenth early, so that tasks that started together do not all restart together.
    local half = math.max(block.TTL // 2 - math.random(0, block.TTL // 20), SOONEST_RENEWAL)
    local expires = block.TTL > 0 and block.TTL < math.maxinteger - now
    fresh[block.Name] = {
      JWT = signed.JWT,
      RenewAt = expires and now + half or math.maxinteger,
      ExpiresAt = expires and now + block.TTL - duration.SECOND or math.maxinteger,
    }
  end
  task.progress.Identities = tables.merge(task.progress.Identities, fresh)
  task.owner:changed()
end

--- An identity that is still good will do, so a task can restart while no server is in reach.
function identities.prepare(task)
  local default, lacking = task.definition.Identity, due(task, "ExpiresAt")
  local problem = lacking[1] and fetch(task, lacking)
  if default and (default.Env or default.File) and task:identity_token() == "" then
    problem = "the servers did not sign the default identity"
  end
  for block, token in pairs(tokens_of(task)) do
    problem = problem or write_file(task, block, token)
  end
  return problem and events.setup_failure(problem) or nil
end

--- Does what the renewed identities ask for. A restart makes signals needless.
---@param task client.TaskRunner
---@param blocks table[]
local function react(task, blocks)
  if not task:await_launched() then
    return
  end
  local restarting, signalled = tables.find(blocks, "ChangeMode", "restart"), {}
  if restarting then
    return task:restart(("Identity[%s]: new token acquired"):format(restarting.Name))
  end
  for _, block in ipairs(blocks) do
    if block.ChangeMode == "signal" and task.handle and not signalled[block.ChangeSignal] then
      signalled[block.ChangeSignal] = true
      task:emit(
        events.signaling(block.ChangeSignal, ("Identity[%s]: new Identity token acquired"):format(block.Name))
      )
      task.handle:signal(drivers.signals[block.ChangeSignal] or 0)
    end
  end
end

function identities.attend(task)
  local blocks, wait = due(task, "RenewAt")
  while blocks[1] or wait do
    if blocks[1] then
      local problem = fetch(task, blocks)
      for _, block in ipairs(blocks) do
        problem = problem or write_file(task, block, assert(held(task, block)).JWT)
      end
      if problem then
        -- The servers sign nothing for an allocation that they take for lost, which is no fault of the task.
        return not task.owner:is_unwanted() and task:fail(events.setup_failure(problem)) or nil
      end
      react(task, blocks)
    else
      async.sleep(wait --[[@as integer]])
    end
    blocks, wait = due(task, "RenewAt")
  end
end

return identities
