--- Asks the servers about a service. Names come from DNS in lower case, and a namespace's may have capitals.
local duration = require("util.duration")
local sys = require("core.sys")

local FRESH = duration.SECOND

--- Gives a method's reply, or a problem and its status.
---@alias dns.Caller fun(method: string, fields: table): table?, string?, integer?

--- The namespaces by their names in lower case. Of those that differ only in case, the last in order counts, which
--- is the one without capitals if there is one.
---@param namespaces table[]?
---@return table<string, string>
local function spellings(namespaces)
  local names = {}
  for _, namespace in ipairs(namespaces or {}) do
    names[namespace.Name:lower()] = namespace.Name
  end
  return names
end

---@param call dns.Caller
---@return dns.Asker
return function(call)
  local spelt, listed_at = {}, nil
  return function(namespace, service)
    if namespace ~= "default" and (not listed_at or sys.steady() - listed_at >= FRESH) then
      local reply, problem, status = call("Namespace.ListNamespaces", {})
      if not reply and status ~= 403 then
        return nil, problem, status
      end
      spelt, listed_at = spellings(reply and reply.Namespaces), sys.steady()
    end
    local fields = { Namespace = spelt[namespace] or namespace, ServiceName = service }
    return call("ServiceRegistration.Health", fields)
  end
end
