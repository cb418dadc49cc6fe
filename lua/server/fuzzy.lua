--- Finds names by any part of them, whatever the case.
local schema = require("schema")
local state = require("server.state")

local fuzzy = {}

local NONE = {}

--- The setting of each driver that says what runs, and the kind of match that it is.
local PROGRAMS = {
  docker = { "image", "images" },
  exec = { "command", "commands" },
  raw_exec = { "command", "commands" },
  java = { "class", "classes" },
}

---@alias server.Offer fun(kind: string, name: any, ...: string)

local text = schema.text_of

---@param job table
---@param offer server.Offer
local function offer_job(job, offer)
  local namespace, id = job.Namespace, job.ID
  offer("jobs", job.Name, namespace, id)
  for _, group in ipairs(job.TaskGroups or NONE) do
    offer("groups", group.Name, namespace, id)
    for _, service in ipairs(group.Services or NONE) do
      offer("services", service.Name, namespace, id, group.Name)
    end
    for _, task in ipairs(group.Tasks or NONE) do
      local program = PROGRAMS[task.Driver]
      offer("tasks", task.Name, namespace, id, group.Name)
      for _, service in ipairs(task.Services or NONE) do
        offer("services", service.Name, namespace, id, group.Name, task.Name)
      end
      if program then
        offer(program[2], (task.Config or NONE)[program[1]], namespace, id, group.Name, task.Name)
      end
    end
  end
end

---@class server.FuzzyContext
---@field rows string its table
---@field namespaced boolean? the table is divided by namespace
---@field shows (fun(caller: acl.Caller, value: string): boolean)? where `request.visible` cannot tell
---@field names fun(db: server.Db, key: string, value: string, offer: server.Offer) offers those in a row

---@type table<string, server.FuzzyContext>
local CONTEXTS = {
  jobs = {
    rows = "jobs",
    namespaced = true,
    names = function(db, key, _, offer)
      offer_job(state.jobs.decode(db, db:get_as(key, "JobHead")), offer)
    end,
  },
  allocs = {
    rows = "job_allocs",
    namespaced = true,
    names = function(db, key, _, offer)
      local packed = assert(db:get(state.keys.allocs(state.keys.last_part(key))))
      offer("allocs", text(packed, "Name"), text(packed, "Namespace"), text(packed, "ID"))
    end,
  },
  vars = {
    rows = "variables",
    namespaced = true,
    shows = function(caller, packed)
      return caller:on_variable(text(packed, "Namespace"), text(packed, "Path"), "list")
    end,
    names = function(_, _, packed, offer)
      local path = text(packed, "Path")
      offer("vars", path, text(packed, "Namespace"), path)
    end,
  },
  nodes = {
    rows = "nodes",
    names = function(_, _, packed, offer)
      offer("nodes", text(packed, "Name"), text(packed, "ID"))
    end,
  },
  plugins = {
    rows = "csi_plugins",
    names = function(_, _, packed, offer)
      offer("plugins", text(packed, "ID"))
    end,
  },
  node_pools = {
    rows = "node_pools",
    names = function(_, _, packed, offer)
      offer("node_pools", text(packed, "Name"), text(packed, "Name"))
    end,
  },
  namespaces = {
    rows = "namespaces",
    names = function(_, _, packed, offer)
      offer("namespaces", text(packed, "Name"))
    end,
  },
}

---@param context string
---@return boolean
function fuzzy.covers(context)
  return CONTEXTS[context] ~= nil
end

--- An earlier match comes first, and then a shorter name.
---@param a table
---@param b table
---@return boolean
local function closer(a, b)
  if a.at ~= b.at then
    return a.at < b.at
  elseif #a.ID ~= #b.ID then
    return #a.ID < #b.ID
  end
  return a.ID < b.ID or a.ID == b.ID and a.order < b.order
end

--- Adds what matches in a context to `matches`, by kind.
---@param db server.Db
---@param context string
---@param request table
---@param matches table<string, table[]>
---@return boolean truncated
function fuzzy.search(db, context, request, matches)
  local source, limits, wanted, found = CONTEXTS[context], db.settings.search, request.Text:lower(), {}
  local function offer(kind, name, ...)
    local at = type(name) == "string" and name:lower():find(wanted, 1, true)
    found[#found + 1] = at and { ID = name, Scope = ... and { ... }, kind = kind, at = at, order = #found }
      or nil
  end
  local namespace = source.namespaced and request.Namespace ~= "*" and request.Namespace or nil
  -- Only what the caller may see counts towards the limit, or the rest would crowd it out.
  local query =
    { Filter = "", NextToken = "", PerPage = math.max(limits.LimitQuery, 1), visible = request.visible }
  local page = assert(state.listing.page(db, query, "Rows", {
    prefix = state.keys[source.rows](namespace),
    record = "",
    scope = function(_, key)
      return key:match("^.([^\0]*)")
    end,
    item = function(value, key)
      return (not source.shows or source.shows(request.caller, value)) and { key = key, value = value }
    end,
  }))
  for position = 1, math.min(#page.Rows, limits.LimitQuery) do
    source.names(db, page.Rows[position].key, page.Rows[position].value, offer)
  end
  table.sort(found, closer)
  for position = 1, math.min(#found, limits.LimitResults) do
    local kind = found[position].kind
    matches[kind] = matches[kind] or {}
    table.insert(matches[kind], found[position])
  end
  return page.NextToken ~= nil or #page.Rows > limits.LimitQuery or #found > limits.LimitResults
end

return fuzzy
