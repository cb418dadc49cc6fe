--- The catalogue of services.
local api = require("api")
local codec = require("core.codec")
local demands = require("acl.demands")
local errors = require("api.errors")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.service")

local ENTRIES = { { "Services", "[]ServiceRegistration" } }

api.method("ServiceRegistration.Upsert", {
  doc = "A node's entries for the services of its allocations.",
  request = {
    ENTRIES[1],
    { "Health", "map[string]", omitempty = true, doc = "Drover's own: by ID, of those that have checks." },
  },
  allow = "client",
  write = function(db, request)
    local node = request.CallingNode
    for _, entry in ipairs(request.Services or {}) do
      local alloc, prefix = state.allocs.get(db, entry.AllocID), state.services.id_prefix(entry.AllocID)
      if not alloc or alloc.NodeID ~= node or entry.ID:sub(1, #prefix) ~= prefix then
        return nil, errors.DENIED
      elseif alloc.ClientStatus == "unknown" then
        return nil, "the allocation is unknown until its node reports on it"
      elseif not state.allocs.has_ended(alloc) then
        entry.Namespace, entry.JobID, entry.NodeID = alloc.Namespace, alloc.JobID, node
        state.services.put(db, entry)
        state.services.set_health(db, entry, (request.Health or {})[entry.ID])
      end
    end
    return {}
  end,
})

api.method("ServiceRegistration.DeleteByID", {
  doc = "Removes one instance of a service.",
  route = "DELETE /v1/service/{ServiceName}/{ID}",
  request = { { "ServiceName", "string" }, { "ID", "string" } },
  allow = { namespace = "submit-job delete-service-registration", or_node = demands.own_service },
  write = function(db, request)
    local entry = state.services.get(db, request.Namespace, request.ID)
    if not entry then
      return nil, "service registration not found"
    end
    state.services.remove(db, entry)
    return {}
  end,
})

api.method("ServiceRegistration.List", {
  doc = "Lists services and their tags, by namespace.",
  route = "GET /v1/services",
  reply = { { "Services", "[]ServiceListStub" } },
  result = "Services",
  allow = { namespace = "read-job", lists = "namespace", or_workload = true },
  read = function(db, request)
    local spaces, space, service, seen = {}, {}, {}, {}
    local _, values = db:scan(state.keys.services(request.Namespace ~= "*" and request.Namespace or nil))
    for _, packed in ipairs(values) do
      local entry = assert(schema.type("ServiceRegistration"):unpack(packed))
      if entry.Namespace ~= space.Namespace then
        space, service = { Namespace = entry.Namespace, Services = {} }, {}
        spaces[#spaces + 1] = space
      end
      if entry.ServiceName ~= service.ServiceName then
        service, seen = { ServiceName = entry.ServiceName, Tags = {} }, {}
        table.insert(space.Services, service)
      end
      for _, tag in ipairs(entry.Tags) do
        service.Tags[#service.Tags + 1], seen[tag] = not seen[tag] and tag or nil, true
      end
    end
    return {
      Services = tables.filter(spaces, function(each)
        return not request.visible or request.visible(each.Namespace)
      end),
    }
  end,
})

--- Rendezvous hashing: a key keeps its choice for as long as the chosen instances last.
---@param entries any[]
---@param count integer
---@param key string
---@return any[]
local function choose(entries, count, key)
  local rank = {}
  for _, entry in ipairs(entries) do
    rank[entry] = require("core.crypto").digest("sha256", key .. "\0" .. codec.field(entry[1], "ID"))
  end
  table.sort(entries, function(a, b)
    return rank[a] > rank[b]
  end)
  return table.move(entries, 1, math.min(count, #entries), 1, {})
end

api.method("ServiceRegistration.GetService", {
  doc = "Lists the instances of a service.",
  route = "GET /v1/service/{ServiceName}",
  request = {
    { "ServiceName", "string" },
    { "Choose", "string", doc = "COUNT|KEY, for a stable choice of that many." },
  },
  query = { choose = "Choose" },
  reply = ENTRIES,
  result = "Services",
  allow = { namespace = "read-job", or_workload = true },
  filters = true,
  read = function(db, request)
    local count, key = request.Choose:match("^(%d%d?%d?%d?%d?%d?)|(.+)$")
    if request.Choose ~= "" and not count then
      return nil, "Parameter for choose must be in form '<number>|<key>'", 400
    end
    local reply, problem, status = state.listing.page(db, request, "Services", {
      prefix = state.keys.services(request.Namespace, request.ServiceName),
      record = "ServiceRegistration",
      item = function(value)
        return codec.raw(value)
      end,
      token = function(row)
        return request.Namespace .. "." .. state.keys.last_part(row)
      end,
      resume = function(token)
        return state.keys.services(request.Namespace, request.ServiceName, token:match("%.(.*)") or token)
      end,
    })
    if reply and count then
      reply.Services = choose(reply.Services, math.tointeger(count) or 0, key)
    end
    return reply, problem, status
  end,
})

api.method("ServiceRegistration.Health", {
  doc = "Lists the instances of a service, with how their checks stand.",
  route = "GET /v1/service-health/{ServiceName}",
  request = { { "ServiceName", "string" } },
  reply = { { "Instances", "[]ServiceInstance" } },
  result = "Instances",
  allow = { namespace = "read-job", or_workload = true },
  read = function(db, request)
    return { Instances = require("server.service_health")(db, request.Namespace, request.ServiceName) }
  end,
})

--- A page ends between allocations, so it may be a little longer than was asked.
---@param db server.Db
---@param request table
---@return table[]? entries nil if there is no such job
---@return string? next_token
local function entries_of_job(db, request)
  local entries = state.jobs.head(db, request.Namespace, request.JobID) and {}
  local reached = request.NextToken == ""
  for _, alloc in ipairs(entries and state.allocs.of_job(db, request.Namespace, request.JobID) or {}) do
    reached = reached or alloc.ID == request.NextToken
    local own = reached and state.services.of_alloc(db, alloc) or {}
    if own[1] and request.PerPage > 0 and #assert(entries) >= request.PerPage then
      return entries, alloc.ID
    end
    tables.extend(assert(entries), own)
  end
  return entries
end

api.method("Job.GetServiceRegistrations", {
  doc = "Lists the instances of a job's services.",
  route = "GET /v1/job/{JobID}/services",
  request = { { "JobID", "string" } },
  reply = ENTRIES,
  result = "Services",
  missing = "job not found",
  allow = { namespace = "read-job" },
  read = function(db, request)
    local entries, next_token = entries_of_job(db, request)
    return { Services = entries, NextToken = next_token }
  end,
})

api.method("Job.GetServiceHealth", {
  doc = "Lists the same, with how their checks stand.",
  route = "GET /v1/job/{JobID}/service-health",
  request = { { "JobID", "string" } },
  reply = { { "Instances", "[]ServiceInstance" } },
  result = "Instances",
  allow = { namespace = "read-job" },
  read = function(db, request)
    local instances, next_token = entries_of_job(db, request)
    for _, entry in ipairs(instances or {}) do
      entry.Health = state.services.health(db, entry)
    end
    return { Instances = instances or {}, NextToken = next_token }
  end,
})

api.method("Alloc.GetServiceRegistrations", {
  doc = "Lists the instances of an allocation's services.",
  route = "GET /v1/allocation/{AllocID}/services",
  request = { { "AllocID", "string" } },
  reply = ENTRIES,
  result = "Services",
  missing = "alloc not found",
  allow = { namespace = "read-job", of = "alloc" },
  read = function(db, request)
    local alloc = state.allocs.get(db, request.AllocID)
    return { Services = alloc and state.services.of_alloc(db, alloc) }
  end,
})
