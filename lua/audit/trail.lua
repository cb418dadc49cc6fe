--- The two entries of one HTTP request: before it is carried out, and before its answer is sent. Any thread may
--- keep a trail; this is loaded only once `core.audit` has a log.
local entry = require("audit.entry")
local glob = require("util.glob")
local json = require("json")
local log = require("core.audit")
local net = require("net")
local read = require("api.http_request")
local sys = require("core.sys")
local url = require("net.url")
local logger = require("log").named("audit")

local MOST_ERROR = 1024

--- A shorter token is none that drover or Nomad made, and hiding it would garble the text around.
local SHORTEST_SECRET = 16

--- An error in HCL shows the lines around it, and they may hold anything.
local QUOTED_SOURCE = "\n[ %d]+| [^\n]*"

local REFUSED = "the request was refused, because it cannot be written to the audit log: "
local WITHHELD = "the answer is withheld, because it cannot be written to the audit log; "
  .. "the request may have taken effect: "

---@type function
local ignore = function() end

---@class audit.Trail
---@field package agent api.Agent
---@field package exchange net.Exchange
---@field package settings audit.Settings
---@field package began integer
---@field package peer string
---@field package token string
---@field package namespace string?
---@field package event table? an AuditEvent, once a stage has needed it
---@field package unsure boolean? whose the token is
---@field package stage nil|"received"|"complete"
local Trail = {}
Trail.__index = Trail

local known_edition, known_settings, failing

---@return audit.Settings? settings nil if a reload has just turned the log off
local function current_settings()
  local edition = log.edition()
  if edition ~= known_edition then
    known_edition, known_settings = edition, json.decode(log.settings())
  end
  return known_settings
end

---@param patterns any a list, or null
---@param text string
---@return boolean
local function any_matches(patterns, text)
  for _, pattern in ipairs(json.is_array(patterns) and patterns or {}) do
    if glob.matches(pattern, text) then
      return true
    end
  end
  return false
end

---@param stage string
---@return boolean
function Trail:is_filtered(stage)
  local exchange = self.exchange
  for _, filter in ipairs(self.settings.filters) do
    if
      any_matches(filter.Stages, stage)
      and any_matches(filter.Operations, exchange.method)
      and any_matches(filter.Endpoints, exchange.target:match("^[^?]*"))
    then
      return true
    end
  end
  return false
end

--- A caller may put its token where it does not belong, and an error may quote it.
---@param text string
---@return string
function Trail:without_token(text)
  local token = self.token
  local quoted = #token >= SHORTEST_SECRET and text:find(token, 1, true)
  return quoted and text:gsub(token:gsub("%W", "%%%0"), "hidden") or text
end

---@return table AuditEvent
function Trail:describe()
  local exchange = self.exchange
  local namespace = self.namespace or (url.parse_query(exchange.target:match("%?(.*)") or "") or {}).namespace
  return {
    id = sys.uuid(),
    type = "audit",
    timestamp = self.began,
    version = 1,
    request = {
      id = sys.uuid(),
      operation = exchange.method,
      endpoint = self:without_token(url.without_secrets(exchange.target)),
      namespace = { id = (namespace or "") ~= "" and namespace or "default" },
      request_meta = { remote_address = self.peer, user_agent = exchange.headers["user-agent"] or "" },
      node_meta = { ip = self.settings.address },
    },
  }
end

---@param stage string
---@param response table? an AuditResponse
---@return string? problem only if delivery is enforced
function Trail:record(stage, response)
  if self:is_filtered(stage) then
    return nil
  end
  local event = self.event or self:describe()
  if not self.event or self.unsure then -- a request can outlast the election that hid its caller
    event.auth, self.unsure = entry.auth(self.agent, self.token, self.unsure)
  end
  self.event, event.stage, event.response = event, stage, response
  local _, problem = log.write(entry.line(event, sys.now()))
  if problem and not failing then
    logger:error("cannot write to the audit log", "error", problem)
  elseif failing and not problem then
    logger:info("the audit log can be written again")
  end
  failing = problem
  return self.settings.enforced and problem or nil
end

--- Records a request that is about to be carried out. A body or a handshake may have named its token.
---@param request table? nil for one that could not be read
---@return string? refusal why it must not be carried out
function Trail:admit(request)
  if self.stage then
    return nil
  elseif request then
    self.token, self.namespace = request.AuthToken, request.Namespace
  end
  self.stage = "received"
  local problem = self:record("OperationReceived")
  self.stage = problem and "complete" or self.stage
  return problem and REFUSED .. problem
end

--- Records the outcome, unless that has been done.
---@param status integer
---@param failure string?
---@return string? refusal why the answer must not be sent
function Trail:complete(status, failure)
  local refusal = self:admit(nil)
  if self.stage == "complete" then
    return refusal
  end
  self.stage = "complete"
  local text = failure and self:without_token(failure):gsub(QUOTED_SOURCE, ""):sub(1, MOST_ERROR)
  local problem = self:record("OperationComplete", { status_code = status, error = text })
  return problem and WITHHELD .. problem
end

--- Stands between a handler and the exchange's own ways to answer, so that no answer can pass unrecorded.
function Trail:intercept()
  ---@type table
  local exchange = self.exchange
  local respond, stream, fail = exchange.respond, exchange.stream, exchange.fail
  local refusal
  local function is_refused(status, failure)
    if not refusal then
      refusal = self:complete(status, failure)
      if refusal then
        exchange.respond = respond
        fail(exchange, 500, refusal)
        exchange.respond = ignore
      end
    end
    return refusal ~= nil
  end
  function exchange.fail(_, status, text, headers)
    return is_refused(status, text) or fail(exchange, status, text, headers)
  end
  function exchange.respond(_, status, ...)
    return is_refused(status) or respond(exchange, status, ...)
  end
  function exchange.stream(_, ...)
    if is_refused(200) then
      return nil, refusal
    end
    return stream(exchange, ...)
  end
end

--- Gives an exchange its `trail`. Its answer is then recorded; whoever carries it out first calls `admit`.
---@param agent api.Agent
---@param exchange net.Exchange
return function(agent, exchange)
  local settings = current_settings()
  if settings and not exchange.trail then
    local ip, port = exchange.connection:peer()
    exchange.trail = setmetatable({
      agent = agent,
      exchange = exchange,
      settings = settings,
      began = sys.now(),
      peer = ip and port and net.join(ip, port) or "@",
      token = read.token(exchange.headers) or "",
    }, Trail)
    exchange.trail:intercept()
  end
end
