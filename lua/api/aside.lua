--- Does the work for a large request on a thread of its own, so that it holds up no other.
local async = require("async")
local codec = require("core.codec")
local errors = require("api.errors")
local schema = require("schema")
local thread = require("core.thread")

local aside = {}

--- Each may hold hundreds of megabytes, so the rest wait their turn.
local MOST_AT_ONCE = 2

local running, finished = 0, async.signal()

---@param task string a function of `api.aside_thread`
---@param ... string
---@return string? packed, string? problem, integer? status
local function run(task, ...)
  while running == MOST_AT_ONCE do
    finished:wait()
  end
  local link, problem = thread.start("api.aside_thread", schema.type("[]bytes"):pack({ task, ... }))
  if not link then
    return nil, problem
  end
  running = running + 1
  local answer = async.await(function(wake)
    link:listen(function(message)
      wake(message)
      if not message then
        link:join()
        require("core.sys").trim()
        running = running - 1
        finished:notify()
      end
    end)
  end) or "-internal error: its thread failed"
  if answer:sub(1, 1) == "+" then
    return answer:sub(2)
  end
  return errors.decode(answer:sub(2))
end

--- Reads an HTTP request. Its records and lists come back packed.
---@param method api.Method
---@param exchange net.Exchange
---@return table? request, string? problem, integer? status
function aside.read_request(method, exchange)
  local packed, problem, status = run("read_request", exchange.method, exchange.target, exchange.body)
  if not packed then
    return nil, problem, status
  end
  local request = assert(schema.type("RequestOptions"):unpack(packed))
  for _, field in ipairs(schema.get(method.request_record).fields) do
    local value = request[field.name] == nil and codec.field(packed, field.name)
    if value then
      request[field.name] = codec.raw(value)
    end
  end
  return request
end

---@param method api.Method
---@param request table
---@param ctx api.Context
---@return any reply, string? problem, integer? status
function aside.handle(method, request, ctx)
  local settings = require("json").encode(ctx.server and ctx.server.settings or false)
  local consuls = require("json").encode(ctx.server and ctx.server.config.Consuls or false)
  local packed, problem, status =
    run("handle", method.name, schema.type(method.request_record):pack(request), settings, consuls)
  return packed and codec.raw(packed), problem, status
end

return aside
