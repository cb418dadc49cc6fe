--- The event stream.
local api = require("api")
local event = require("schema.event")
local rule = require("acl.rule")

--- Nomad has this topic, whose only events are those of its licence reports.
local WITHOUT_EVENTS = { Operator = { operator = "read" } }

--- For the namespace "*", a rule must be one that covers every namespace.
---@param caller acl.Caller
---@param request table
---@param place acl.Place
---@return boolean
local function may_subscribe(caller, request, place)
  for name in pairs(request.Topics or { ["*"] = true }) do
    local topic = require("server.events.topics").by_name[name]
    local allow = topic and topic.allow or WITHOUT_EVENTS[name] or "management"
    if not rule.admits(allow, caller, { Namespace = request.Namespace }, place) then
      return false
    end
  end
  return next(request.Topics or {}) ~= nil
end

api.method("Event.Stream", {
  doc = "Follows events, as a line of JSON for each write. Each topic needs the right to read what it is about.",
  route = "GET /v1/event/stream",
  request = {
    { "Topic", "[]string", doc = "Over HTTP: each is TOPIC or TOPIC:KEY. None stands for all." },
    { "Topics", "map[[]string]", doc = "Over RPC: the keys of each topic." },
    { "Index", "uint", doc = "The first write whose events are wanted." },
    { "Positions", "bool", doc = "Each heartbeat names the index that the stream has Reached." },
  },
  query = { topic = "Topic", index = "Index", positions = "Positions" },
  from_http = function(request)
    local problem
    request.Topics, problem = event.parse_topics(request.Topic)
    return request.Topics and request, problem, 400
  end,
  allow = { when = may_subscribe },
  streams = true,
  lines = true,
  server = function(request, ctx)
    return require("server.events.stream")(assert(api.find("Event.Stream")), request, ctx)
  end,
})
