--- Serves a subscription from this server's own copy of the state.
local Reader = require("server.events.reader")
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local state = require("server.state")
local sys = require("core.sys")

local HEARTBEAT = 10 * duration.SECOND

--- The stream also wakes for whatever can take its right away.
local WATCHED = { Reader.WATCHED, table.unpack(state.tokens.TABLES) }

---@param batch events.Batch
---@return string[]
local function lines_of(batch)
  local lines, gap = {}, batch.gap
  if gap then
    lines[1] = ('{"Index":%d,"Events":[],"Gap":{"From":%d,"To":%d}}'):format(gap.To, gap.From, gap.To)
  end
  for _, frame in ipairs(batch.frames) do
    lines[#lines + 1] = ('{"Index":%d,"Events":[%s]}'):format(frame.index, table.concat(frame.events, ","))
  end
  return lines
end

--- The caller is checked on the snapshot that is read, so no event follows the write that ends its right.
---@param db server.Db
---@param server server.Server
---@param method api.Method
---@param request table
---@param reader events.Reader
---@return events.Batch? batch, any index_or_refusal
local function read(db, server, method, request, reader)
  local refusal = server.callers:check(db, method, request)
  if refusal then
    return nil, refusal
  end
  local caller, filters = request.caller, {}
  reader.visible = not caller.unlimited
      and function(topic, namespace)
        filters[topic] = filters[topic] or caller:filter("namespace", topic.allow.namespace)
        return filters[topic](namespace)
      end
    or nil
  return reader:next(db), db.index
end

---@param caller acl.Caller
---@return integer
local function time_to_expiry(caller)
  local expires = caller.token and caller.token.ExpirationTime or 0
  return expires > 0 and expires - sys.now() + duration.MILLISECOND or math.maxinteger
end

---@param method api.Method
---@param request table
---@param ctx api.Context
---@return nil, string? problem, integer? status
return function(method, request, ctx)
  local server, send = assert(ctx.server), assert(ctx.send)
  local limits = server.settings.events
  if not limits then
    return nil, "the event stream is switched off by enable_event_broker", 400
  end
  local after = request.Index > 0 and request.Index - 1 or server:look(Reader.start_of_last, limits.replay)
  local reader = Reader.new(request.Topics or { ["*"] = { "*" } }, request.Namespace, after)
  local function heartbeat()
    return request.Positions and ('{"Reached":%d}'):format(reader.after) or "{}"
  end
  local open, sent_at = send(heartbeat()), sys.steady()
  while open do
    local batch, index = server:look(read, server, method, request, reader)
    if not batch then
      send(json.encode({ Error = index }))
      return
    end
    local lines = lines_of(batch)
    if lines[1] or sys.steady() - sent_at >= HEARTBEAT then
      open, sent_at = send(lines[1] and table.concat(lines, "\n") or heartbeat()), sys.steady()
    end
    if batch.more then
      async.pause()
    elseif open then
      local patience = math.min(sent_at + HEARTBEAT - sys.steady(), time_to_expiry(request.caller))
      server:await_change(WATCHED, index, math.max(patience, duration.MILLISECOND))
    end
  end
end
