--- Carries out the HTTP requests and cluster calls that `scripting.grants` has allowed, from any thread.
local Caller = require("acl.caller")
local api = require("api")
local async = require("async")
local codec = require("core.codec")
local duration = require("util.duration")
local errors = require("api.errors")
local rule = require("acl.rule")
local schema = require("schema")
local sys = require("core.sys")

local reach = {}

local WRITE_INTERVAL = 10 * duration.MILLISECOND
local MOST_RESPONSE, MOST_REPLY = 4 * 1024 * 1024, 8 * 1024 * 1024

---@param request { method: string, url: string, headers: table?, body: string? }
---@return { status: integer, body: string }?, string?
function reach.http(request)
  local options = { headers = request.headers, body = request.body, most = MOST_RESPONSE }
  local status, body = require("net.http.fetch")(request.method, request.url, options)
  if not status then
    return nil, (body:gsub(": %u+ /%S*: ", ": ", 1)) -- many services keep their secret in the path
  end
  return { status = status, body = body }
end

--- A script of certain namespaces may write in those, and read nodes, whether or not ACLs are on.
---@param script table
---@return acl.Caller
local function caller_of(script)
  if script.Namespaces and not script.caller then
    local rules = { 'node { policy = "read" }', 'node_pool "*" { policy = "read" }' }
    for namespace in pairs(require("util.tables").set(script.Namespaces)) do
      rules[#rules + 1] = ('namespace "%s" { policy = "write" }'):format(namespace)
    end
    local policy = { Name = script.Name, Rules = table.concat(rules, "\n") }
    script.caller = Caller.new({ kind = "anonymous", policies = { policy } })
  end
  return script.caller or Caller.OPEN
end

--- Holds a script to its rate of writes. One that reacts to its own would else take all that the cluster has.
---@param script table
local function pace(script)
  local now = sys.steady()
  script.next_write = math.max(script.next_write or 0, now - duration.SECOND) + WRITE_INTERVAL
  if script.next_write > now then
    async.sleep(script.next_write - now)
  end
end

--- Completes a request as `api.http_request` does.
---@param method api.Method
---@param given table
---@return table? request, string? problem, integer? status
local function request_for(method, given)
  local Request = schema.type(method.request_record)
  local request = method.body and setmetatable(given, { __index = Request:copy({}) }) or Request:copy(given)
  if method.from_http then
    return method.from_http(request, { namespace = request.Namespace })
  end
  return request
end

---@param server server.Access
---@param script table
---@param method api.Method
---@param request table
---@return any reply, string? problem, integer? status
local function run(server, script, method, request)
  local reply, problem, status = server:look(function(db)
    if method.guarded and not rule.admits(method.allow, caller_of(script), request, { db = db }) then
      return nil, errors.DENIED, 403
    elseif method.kind == "read" then
      return method.handler(db, request)
    end
  end)
  if reply or problem then
    return reply, problem, status
  elseif method.kind == "leader" then
    local ctx = { server = server, size = 0 } ---@type any as `api.aside_thread` makes it
    return method.handler(request, ctx)
  end
  return server:vet_and_write(method, request)
end

--- What the SDK would make of the reply, which is without its secrets.
---@param method api.Method
---@param reply any
---@return any result, any meta_or_problem, integer? status
local function result_of(method, reply)
  if not method.reply then
    return true, {}
  end
  local record = type(method.reply) == "table"
  reply = record and reply[1] and schema.type(method.reply_type):copy(reply) or reply
  local result = reply
  if method.to_http then
    result = method.to_http(reply)
  elseif method.result then
    result = reply[method.result]
  end
  if not result and method.missing then
    return nil, method.missing, 404
  end
  local Result = schema.type(method.result_type)
  local text = result and Result:to_json(result) or method.result_type:find("^%[%]") and "[]" or "null"
  if #text > MOST_REPLY then
    return nil, "the reply is larger than 8 MiB: ask for less with Filter, Prefix or PerPage", 413
  end
  result = Result:from_json(text)
  return result ~= codec.null and result, { NextToken = record and reply.NextToken or "" }
end

---@param server server.Access
---@param script table
---@param name string
---@param given table
---@return any result, any meta_or_problem, integer? status
function reach.call(server, script, name, given)
  local method = assert(api.find(name))
  local request, problem, status = request_for(method, given)
  if not request then
    return nil, problem, status
  elseif request.Region ~= "" and request.Region ~= server.settings.region then
    return nil, "a script can call only its own region", 400
  elseif request.MinQueryIndex > 0 then
    return nil, "a script cannot make a blocking query; use on_event", 400
  elseif request.Filter ~= "" and not method.filters then
    return nil, ("%s does not take a filter"):format(name), 400
  end
  request.Namespace, request.caller = request.Namespace ~= "" and request.Namespace or "default", Caller.OPEN
  if method.kind ~= "read" then
    pace(script)
  end
  local reply
  reply, problem, status = run(server, script, method, request)
  if not reply then
    return nil, problem, status or 500
  end
  return result_of(method, reply)
end

return reach
