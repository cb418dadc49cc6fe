--- The thread that `api.aside` starts. It does one task, sends the outcome, and ends.
local api = require("api")
local errors = require("api.errors")
local schema = require("schema")

local TASKS = {}

---@param verb string
---@param target string
---@param body string
---@return string? packed, string? problem, integer? status
function TASKS.read_request(verb, target, body)
  local read = require("api.http_request")
  local method, fields, query = read.route(verb, target)
  assert(method)
  local request, problem, status = read.request(method, fields, query --[[@as table]], body)
  return request and schema.type(method.request_record):pack(request), problem, status
end

---@param name string
---@param packed string
---@param settings_text string
---@param consuls_text string
---@return string? packed, string? problem, integer? status
function TASKS.handle(name, packed, settings_text, consuls_text)
  local method, settings = assert(api.find(name)), require("json").decode(settings_text)
  local replica = settings and require("core.replica").current()
  local config = { Consuls = require("json").decode(consuls_text) or nil }
  local ctx = {
    server = replica
      and setmetatable({ replica = replica, settings = settings, config = config }, require("server.access")),
  }
  local request, problem = schema.type(method.request_record):unpack(packed)
  local reply, status = nil, 400
  if request then
    reply, problem, status = method.handler(request, ctx)
  end
  if package.loaded["server.scripts.journal"] then
    require("server.scripts.journal").settle()
  end
  return reply and schema.type(method.reply_type):pack(reply), problem, status
end

---@param argument string
return function(argument)
  local words = assert(schema.type("[]bytes"):unpack(argument))
  local packed, problem, status = TASKS[words[1]](table.unpack(words, 2))
  assert(require("core.thread").parent):send(
    packed and "+" .. packed or "-" .. errors.encode(problem, status)
  )
end
