--- Sinks.
local api = require("api")
local codec = require("core.codec")
local state = require("server.state")
local tables = require("util.tables")
require("schema.sink")

local NAME = { "Name", "string" }
local MISSING = "sink not found"

--- Each has a thread on the leader.
local MOST_SINKS = 32

api.method("Sink.List", {
  doc = "Lists sinks, with the progress of each.",
  route = "GET /v1/event/sinks",
  reply = { { "Sinks", "[]SinkListItem" } },
  result = "Sinks",
  allow = { operator = "read" },
  read = function(db, request)
    return state.listing.page(db, request, "Sinks", {
      prefix = state.keys.sinks() .. request.Prefix,
      record = "SinkListItem",
      item = function(packed, key)
        return codec.raw(packed, { Progress = state.sinks.status(db, state.keys.last_part(key)) })
      end,
    })
  end,
})

api.method("Sink.Get", {
  doc = "Reads a sink and its progress, without its secret or the values of its headers.",
  route = "GET /v1/event/sink/{Name}",
  request = { NAME },
  reply = { { "Sink", "?SinkInfo" } },
  result = "Sink",
  missing = MISSING,
  allow = "management",
  read = function(db, request)
    local sink = state.sinks.get(db, request.Name)
    if sink then
      sink.Progress, sink.HeaderNames = state.sinks.status(db, sink.Name), tables.keys(sink.Headers or {})
    end
    return { Sink = sink }
  end,
})

api.method("Sink.Register", {
  doc = "Creates or replaces a sink. A webhook without a secret keeps the one it has, or is given one.",
  route = "PUT /v1/event/sinks",
  request = {
    { "Sink", "?Sink" },
    {
      "FromIndex",
      "uint",
      doc = "Deliver from this index on; else a new sink starts now, and an old one carries on.",
    },
  },
  reply = { { "Secret", "string", omitempty = true, doc = "If one was made. It is never shown again." } },
  allow = "management",
  write = function(db, request)
    local sink, reply = request.Sink, {}
    if not sink then
      return nil, "the request has no Sink", 400
    elseif not db.settings.events then
      return nil, "there can be no sinks while enable_event_broker is off", 400
    end
    local old, problem = state.sinks.get(db, sink.Name), require("server.sinks.check")(db, sink)
    if problem then
      return nil, ("invalid sink %q: %s"):format(sink.Name:sub(1, 128), problem), 400
    elseif request.FromIndex > db.index then
      return nil, ("FromIndex is past the cluster's index, which is %d"):format(db.index), 400
    elseif not old and #state.sinks.names(db) >= MOST_SINKS then
      return nil, ("there can be at most %d sinks"):format(MOST_SINKS), 400
    end
    if sink.Type == "webhook" and sink.Secret == "" then
      local kept = old and old.Secret ~= "" and old.Secret
      reply.Secret = not kept and require("core.crypto").hex(require("core.sys").random(32)) or nil
      sink.Secret = kept or reply.Secret
    end
    state.sinks.save(db, sink, request.FromIndex > 0 and request.FromIndex or nil)
    return reply
  end,
})

api.method("Sink.Deregister", {
  doc = "Removes a sink. What it has not been given yet is not delivered.",
  route = "DELETE /v1/event/sink/{Name}",
  request = { NAME },
  allow = "management",
  write = function(db, request)
    if not state.sinks.get(db, request.Name) then
      return nil, MISSING, 404
    end
    state.sinks.remove(db, request.Name)
    return {}
  end,
})

api.method("Sink.SaveProgress", {
  doc = "Notes how far a sink has come, unless it has been removed or moved since.",
  request = { NAME, { "State", "SinkState" }, { "Reached", "uint" } },
  allow = "internal",
  write = function(db, request)
    local name = request.Name
    if state.sinks.get(db, name) and state.sinks.progress(db, name).PlacedAt == request.State.PlacedAt then
      state.sinks.set_progress(db, name, request.State, request.Reached)
      require("server.events.journal").trim(db)
    end
    return {}
  end,
})
