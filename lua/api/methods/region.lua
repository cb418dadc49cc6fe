--- How one region copies from the authoritative one.
local api = require("api")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local KIND, ROWS = { "Kind", "string" }, { "Rows", "[]bytes", doc = "Packed records." }

api.method("Region.ListShared", {
  doc = "Gives all the records of one kind that other regions copy, with their secrets.",
  request = { KIND },
  reply = { ROWS },
  allow = "management",
  read = function(db, request)
    if not tables.set(state.shared.kinds(db.settings.acl))[request.Kind] then
      return nil, ("this region shares no %s"):format(request.Kind), 400
    end
    local type = schema.type(state.shared.registry(request.Kind).record)
    return {
      Rows = tables.map(state.shared.records(db, request.Kind), function(record)
        return type:pack(record)
      end),
    }
  end,
})

api.method("Region.StoreShared", {
  doc = "Stores copies, and removes those whose originals are gone.",
  request = { KIND, ROWS, { "Gone", "[]string" } },
  allow = "internal",
  write = function(db, request)
    local registry = state.shared.registry(request.Kind)
    for _, id in ipairs(request.Gone or {}) do
      state.shared.remove(db, request.Kind, id)
    end
    for _, packed in ipairs(request.Rows or {}) do
      registry:save(db, assert(schema.type(registry.record):unpack(packed)))
    end
    if request.Kind == "namespaces" or request.Kind == "quotas" then
      state.quotas.rearrange(db)
    end
    return {}
  end,
})
