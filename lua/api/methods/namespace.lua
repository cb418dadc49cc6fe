--- Namespaces.
local api = require("api")
local schema = require("schema")
local state = require("server.state")
require("schema.namespace")

local MOST_NAME, MOST_DESCRIPTION = 128, 256

--- The blocks that Nomad's free edition refuses too.
local UNSUPPORTED =
  { NodePoolConfiguration = "node_pool_config", VaultConfiguration = "vault", ConsulConfiguration = "consul" }

api.method("Namespace.ListNamespaces", {
  doc = "Lists namespaces.",
  route = "GET /v1/namespaces",
  reply = { { "Namespaces", "[]Namespace" } },
  result = "Namespaces",
  allow = { lists = "namespace", shows = "any" },
  filters = true,
  read = function(db, request)
    return state.listing.by_name(db, request, "Namespaces", state.keys.namespaces, "Namespace")
  end,
})

api.method("Namespace.GetNamespace", {
  doc = "Reads a namespace.",
  route = "GET /v1/namespace/{Name}",
  request = { { "Name", "string" } },
  reply = { { "Namespace", "?Namespace" } },
  result = "Namespace",
  missing = "Namespace not found",
  allow = {
    when = function(caller, request)
      return caller:in_namespace(request.Name, "any")
    end,
  },
  read = function(db, request)
    return { Namespace = db:get_as(state.keys.namespaces(request.Name), "Namespace") }
  end,
})

---@param db server.Db
---@param namespace table
---@return string? problem
local function check(db, namespace)
  if not namespace.Name:find("^[%w-]+$") or #namespace.Name > MOST_NAME then
    return ("invalid name: it must be 1 to %d letters, digits and dashes"):format(MOST_NAME)
  elseif #namespace.Description > MOST_DESCRIPTION then
    return ("description longer than %d"):format(MOST_DESCRIPTION)
  elseif namespace.Quota ~= "" and not db:get(state.keys.quotas(namespace.Quota)) then
    return ("it is using non-existent quota %q"):format(namespace.Quota)
  end
  for field, block in pairs(UNSUPPORTED) do
    if namespace[field] then
      return block .. " is not supported by this version of drover"
    end
  end
end

api.method("Namespace.UpsertNamespaces", {
  doc = "Creates or replaces a namespace.",
  route = { "PUT /v1/namespace", "PUT /v1/namespace/{NameInPath}" },
  request = { { "Namespaces", "[]Namespace" } },
  body = { { embed = "Namespace" } },
  from_http = function(request)
    if request.NameInPath and request.NameInPath ~= request.Name then
      return nil, "Namespace name does not match request path", 400
    end
    request.Namespaces = { schema.type("Namespace"):copy(request) }
    return request
  end,
  allow = "management",
  authoritative = true,
  write = function(db, request)
    for _, namespace in ipairs(request.Namespaces or {}) do
      local problem = check(db, namespace)
      if problem then
        return nil, ("Invalid namespace %q: %s"):format(namespace.Name, problem), 400
      end
      state.namespaces.save(db, state.keys.namespaces(namespace.Name), "Namespace", namespace)
    end
    state.quotas.rearrange(db)
    return {}
  end,
})

api.method("Namespace.DeleteNamespaces", {
  doc = "Removes a namespace in which nothing runs.",
  route = "DELETE /v1/namespace/{Name}",
  request = { { "Namespaces", "[]string" } },
  from_http = function(request)
    request.Namespaces = { request.Name }
    return request
  end,
  allow = "management",
  authoritative = true,
  write = function(db, request)
    for _, name in ipairs(request.Namespaces or {}) do
      if name == "default" then
        return nil, "can not delete default namespace", 400
      elseif not db:get(state.keys.namespaces(name)) then
        return nil, "namespace not found", 404
      end
      local held = state.namespaces.occupants(db, name)
      if held then
        return nil, ("namespace %q has %s in regions: [%s]"):format(name, held, db.settings.region), 400
      end
      db:delete(state.keys.namespaces(name))
    end
    state.quotas.rearrange(db)
    return {}
  end,
})
