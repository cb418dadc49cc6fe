--- Quotas, and what is used of them.
local api = require("api")
local checks = require("acl.checks")
local state = require("server.state")
require("schema.quota")

local NAME = { { "Name", "string" } }

local MAY_SEE = {
  when = function(caller, request, place)
    return require("server.quotas").is_visible(assert(place.db), caller, request.Name)
  end,
}

--- Lists the quotas that the caller may see.
---@param db server.Db
---@param request table
---@param field string
---@param record string
---@param show fun(db: server.Db, spec: table): table
---@return table? reply, string? problem, integer? status
local function list(db, request, field, record, show)
  return state.listing.page(db, request, field, {
    prefix = state.keys.quotas() .. request.Prefix,
    record = record,
    item = function(packed)
      local spec = assert(require("schema").type("QuotaSpec"):unpack(packed))
      return require("server.quotas").is_visible(db, request.caller, spec.Name) and show(db, spec) or nil
    end,
  })
end

api.method("Quota.ListQuotaSpecs", {
  doc = "Lists quotas: all with the right to read them, else those of the caller's namespaces.",
  route = "GET /v1/quotas",
  reply = { { "Quotas", "[]QuotaSpec" } },
  result = "Quotas",
  allow = "user",
  filters = true,
  read = function(db, request)
    return list(db, request, "Quotas", "QuotaSpec", function(_, spec)
      return spec
    end)
  end,
})

api.method("Quota.ListQuotaUsages", {
  doc = "Lists what this region uses of the same quotas.",
  route = "GET /v1/quota-usages",
  reply = { { "Usages", "[]QuotaUsage" } },
  result = "Usages",
  allow = "user",
  filters = true,
  read = function(db, request)
    return list(db, request, "Usages", "QuotaUsage", require("server.quotas").usage)
  end,
})

api.method("Quota.GetQuotaSpec", {
  doc = "Reads a quota.",
  route = "GET /v1/quota/{Name}",
  request = NAME,
  reply = { { "Quota", "?QuotaSpec" } },
  result = "Quota",
  missing = "Quota not found",
  allow = MAY_SEE,
  read = function(db, request)
    return { Quota = require("server.quotas").rows:get(db, request.Name) }
  end,
})

api.method("Quota.GetQuotaUsage", {
  doc = "Reads what this region uses of a quota.",
  route = "GET /v1/quota/usage/{Name}",
  request = NAME,
  reply = { { "Usage", "?QuotaUsage" } },
  result = "Usage",
  missing = "Quota not found",
  allow = MAY_SEE,
  read = function(db, request)
    local quotas = require("server.quotas")
    local spec = quotas.rows:get(db, request.Name)
    return { Usage = spec and quotas.usage(db, spec) }
  end,
})

api.method("Quota.UpsertQuotaSpecs", {
  doc = "Creates or replaces a quota.",
  route = { "PUT /v1/quota", "PUT /v1/quota/{InPath}" },
  request = { { "Quotas", "[]QuotaSpec" } },
  body = { { embed = "QuotaSpec" } },
  from_http = checks.one_of("Quotas", "QuotaSpec", "Name", "Quota name"),
  allow = { quota = "write" },
  authoritative = true,
  write = function(db, request)
    local quotas = require("server.quotas")
    for _, spec in ipairs(request.Quotas or {}) do
      local problem = quotas.complete(spec)
      if problem then
        return nil, ("Invalid quota %s: %s"):format(require("drover.location").quote(spec.Name), problem), 400
      end
      quotas.rows:save(db, spec)
    end
    state.quotas.rearrange(db)
    return {}
  end,
})

api.method("Quota.DeleteQuotaSpecs", {
  doc = "Removes a quota that no namespace has.",
  route = "DELETE /v1/quota/{InPath}",
  request = { { "Names", "[]string" } },
  from_http = checks.named_in_path("Names"),
  allow = { quota = "write" },
  authoritative = true,
  write = function(db, request)
    local quotas = require("server.quotas")
    for _, name in ipairs(request.Names or {}) do
      local users = quotas.namespaces(db, name)
      if users[1] then
        return nil, ('quota "%s" is used by namespaces: [%s]'):format(name, table.concat(users, " ")), 400
      elseif not quotas.rows:remove(db, name) then
        return nil, "Quota not found", 404
      end
    end
    return {}
  end,
})
