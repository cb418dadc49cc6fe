--- The two ends at which tests receive events: a stream, and a webhook.
local async = require("async")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local events = {}

local Inbox = {}
Inbox.__index = Inbox

--- The events so far that have these fields.
function Inbox:matching(fields)
  return tables.filter(self.events, function(event)
    for name, value in pairs(fields) do
      if event[name] ~= value then
        return false
      end
    end
    return true
  end)
end

function Inbox:wait(fields, seconds)
  return test.wait_for("an event with " .. test.show(fields), function()
    return self:matching(fields)[1]
  end, seconds)
end

--- The keys so far, in order, and each once.
function Inbox:keys(fields)
  local keys, seen = {}, {}
  for _, event in ipairs(self:matching(fields or {})) do
    keys[#keys + 1], seen[event.Key] = not seen[event.Key] and event.Key or nil, true
  end
  return keys
end

function Inbox:take(frame)
  self.frames[#self.frames + 1] = frame
  tables.extend(self.events, frame.Events)
end

--- A subscription that has been accepted. It gathers `frames` and `events`, and sets `ended`.
function events.stream(agent, request)
  local response = assert(agent.client.Event.Stream(request))
  local inbox = setmetatable({ frames = {}, events = {} }, Inbox)
  local task = async.spawn(function()
    local text = ""
    for piece in response.read, response do
      local whole, rest = (text .. piece):match("^(.*\n)(.*)$")
      text = rest or text .. piece
      for line in (whole or ""):gmatch("[^\n]+") do
        inbox:take(assert(json.decode(line)))
      end
    end
    inbox.ended = true
  end)
  test.cleanup(function()
    task:cancel()
    response:close()
  end)
  test.wait_for("the first heartbeat", function()
    return inbox.frames[1]
  end)
  return inbox
end

local last_port = 18000

--- An endpoint at `url`. It keeps all `requests`, and the events of those that it accepts. Set its
--- `status` to refuse them, or to false never to answer.
function events.webhook(options)
  last_port = last_port + 1
  local inbox = setmetatable({ frames = {}, events = {}, requests = {}, status = 200 }, Inbox)
  inbox.url = ("http%s://127.0.0.1:%d/hook?from=test"):format(options and "s" or "", last_port)
  local listener = assert(require("net.http.server").listen("127.0.0.1", last_port, function(exchange)
    table.insert(
      inbox.requests,
      { target = exchange.target, headers = exchange.headers, body = exchange.body }
    )
    if inbox.status == 200 then
      inbox:take(assert(json.decode(exchange.body)))
    elseif not inbox.status then
      exchange.connection:read()
      return exchange:respond(504, "", "")
    end
    exchange:respond(inbox.status, "", inbox.status == 200 and "" or "not now")
  end, options))
  test.cleanup(function()
    listener:close()
  end)
  return inbox
end

return events
