--- One task's dealings with Vault: its requests, how they are tried again, and how their failures are told.
local api = require("vault.api")
local async = require("async")
local clusters = require("vault.clusters")
local duration = require("util.duration")
local events = require("client.events")
local redact = require("client.redact")
local logger = require("log").named("client.vault")

local session = {}

local SHORTEST_PAUSE = 10 * duration.MILLISECOND
local NO_TERM = "Vault's reply is malformed: it has no lease_duration"

--- A lease that Vault extends by no more than this, or by a fifth of its length, is at its end.
local LAST_MOMENTS = 2 * duration.SECOND

--- Gives a result, or as `Api:call` a problem and perhaps a refusal.
---@alias vault.Attempt fun(): any, string?, integer?

---@class vault.Session
---@field task client.TaskRunner
---@field token string?
---@field replaced async.Signal notified when the token is another
---@field doubted async.Signal notified when Vault has denied the token something
---@field fetching integer how many secrets are being fetched for its templates
---@field fetched async.Signal
---@field keeper async.Task? renews the token
---@field teller async.Task? acts on `change_mode`
---@field blocks table<string, table<string, string>> what its `secret` blocks last gave
local Session = {}
Session.__index = Session

---@type table<client.TaskRunner, vault.Session>
local open = setmetatable({}, { __mode = "k" })

---@param task client.TaskRunner
---@return vault.Session
function session.of(task)
  open[task] = open[task]
    or setmetatable({
      task = task,
      token = task.progress.Vault and task.progress.Vault.Token,
      replaced = async.signal(),
      doubted = async.signal(),
      fetching = 0,
      fetched = async.signal(),
      blocks = {},
    }, Session)
  return open[task]
end

---@param task client.TaskRunner
function session.close(task)
  local self = open[task] or {}
  for _, helper in pairs({ keeper = self.keeper, teller = self.teller }) do
    helper:cancel()
  end
  open[task] = nil
end

---@return vault.Cluster?, string?
function Session:cluster()
  local name = self.task.definition.Vault.Cluster
  local cluster = clusters.named[name]
  return cluster, not cluster and ("Vault %q is not enabled on this client"):format(name) or nil
end

--- As `Api:call`, as the task unless another token is given.
---@param verb string
---@param path string
---@param body table?
---@param token string? empty for none
---@return table? reply, string? problem, integer? refusal
function Session:call(verb, path, body, token)
  local cluster, problem = self:cluster()
  if not cluster then
    return nil, problem -- as in an outage, since a reload may bring it back
  end
  local namespace = self.task.definition.Vault.Namespace
  return cluster.api:call(verb, path, { body = body, token = token or self.token, namespace = namespace })
end

---@param reply table?
---@param ... string the way to its lease's length
---@return integer? term
local function term_in(reply, ...)
  return api.field(reply, "number", ...) and api.lifetime(reply, ...)
end

---@param token string
---@return integer? term, string? problem, integer? refusal
function Session:renew_token(token)
  local reply, problem, refusal = self:call("PUT", "auth/token/renew-self", {}, token)
  return term_in(reply, "auth", "lease_duration"), problem or NO_TERM, refusal
end

---@param id string
---@return integer? term, string? problem, integer? refusal
function Session:renew_lease(id)
  local reply, problem, refusal = self:call("PUT", "sys/leases/renew", { lease_id = id })
  return term_in(reply, "lease_duration"), problem or NO_TERM, refusal
end

--- Keeps every text in a value out of the task's events, in place of what that source gave before.
---@param source string
---@param value any
function Session:hide(source, value)
  local texts = {}
  local function gather(item)
    texts[#texts + 1] = type(item) == "string" and item or nil
    for _, inner in pairs(type(item) == "table" and item or {}) do
      gather(inner)
    end
  end
  gather(value)
  self.task.hidden[source] = texts
end

--- Tries until it succeeds. Each failure is logged, and each new cause is an event. An outage is waited out, and so is
--- anything once the task has started; before that, `vault_retry.attempts` refusals in a row end it.
---@param what string such as "log in"
---@param attempt vault.Attempt
---@param longest_pause integer?
---@return any result, string? problem
function Session:persist(what, attempt, longest_pause)
  local task = self.task
  local policy = task.owner.client.settings.client.TemplateConfig.VaultRetry
  local longest =
    math.min(policy.MaxBackoff > 0 and policy.MaxBackoff or duration.HOUR, longest_pause or duration.HOUR)
  local pause, refusals, told = policy.Backoff, 0, nil
  while true do
    local result, problem, refusal = attempt()
    if result ~= nil then
      return result
    end
    local event = events.vault(("Vault: cannot %s: %s"):format(what, problem))
    redact(event, task.hidden)
    refusals = refusal and refusals + 1 or 0
    if policy.Attempts > 0 and refusals >= policy.Attempts and not task.progress.Launched then
      return nil, event.Message
    elseif event.Message ~= told then
      told = event.Message
      task:emit(event)
    end
    pause = math.max(math.min(pause, longest), SHORTEST_PAUSE)
    local retry_in = duration.format(pause)
    logger:warn(
      "a request failed",
      "alloc_id",
      task.owner.id,
      "task",
      task.name,
      "error",
      told,
      "retry_in",
      retry_in
    )
    clusters.changed:wait(pause - math.random(0, pause // 4))
    pause = pause * 2
  end
end

--- Renews a lease halfway through each of its terms, and returns when it must be replaced: Vault refuses, or will
--- hardly extend it any more. Only Vault's word ends it, however long that takes to come.
---@param what string
---@param length integer of its first term
---@param left integer of this term; 0 if that is not known
---@param renew vault.Attempt gives the length of the new term
---@param hurry async.Signal? has it renewed at once
function Session:keep(what, length, left, renew, hurry)
  hurry = hurry or async.signal()
  repeat
    hurry:wait(left // 2 - math.random(0, left // 20))
    left = self:persist("renew " .. what, function()
      local term, problem, refusal = renew()
      if refusal then
        local event = events.vault(("Vault: cannot renew %s: %s"):format(what, problem))
        redact(event, self.task.hidden)
        logger:warn(
          "a lease is lost",
          "alloc_id",
          self.task.owner.id,
          "task",
          self.task.name,
          "error",
          event.Message
        )
      end
      return term or refusal and 0, problem
    end, length // 8)
  until left < length and left <= math.max(length // 5, LAST_MOMENTS)
end

return session
