--- What a script may reach: only what it declares in `needs` and the operator has granted. A grant is the name of
--- a method, or an origin such as "https://chat.example.com".
local api = require("api")
local results = require("scripting.results")
local schema = require("schema")
local secrets = require("scripting.secrets")
local tables = require("util.tables")

local grants = {}

schema.record("ScriptHttpRequest", {
  { "url", "string" },
  { "method", "string" },
  { "headers", "map[string]" },
  { "body", "string" },
})

--- These would let a script widen its own rights.
local WITHHELD = tables.set({ "ACL", "Keyring", "Operator", "Script", "Sink" })

local FRAMING = tables.set({ "host", "content-length", "transfer-encoding", "connection", "upgrade" })

--- The scheme, host and port of a URL, in one spelling; and the rest.
---@param url string
---@return string? origin, string? rest
local function origin_of(url)
  local scheme, place, rest = url:match("^(https?)://([%w.:%[%]_-]+)([!-~]*)$")
  local port = tonumber((place or ""):match(":(%d+)$") or 80)
  if not scheme or rest:find("^[^/?]") or port < 1 or port > 65535 then
    return nil
  end
  return scheme .. "://" .. place:lower():gsub(scheme == "https" and ":443$" or ":80$", ""), rest
end

--- Scripts run off the main loop, so they have the methods that need only the store.
---@param name string
---@return api.Method?
function grants.method(name)
  local method = api.find(name)
  if not method or not method.routes[1] or method.streams or method.authoritative then
    return nil
  end
  local plain = method.read and not method.finish or method.write or method.leader and method.heavy
  return plain and not WITHHELD[name:match("^%w*")] and method or nil
end

--- Compares what a script needs with what it is given.
---@param needs string[]
---@param given string[]
---@return string[]? grants in order, and in one spelling
---@return string? problem
function grants.settle(needs, given)
  local wanted, met, settled = tables.set(needs), {}, {}
  for _, grant in ipairs(given) do
    local origin, rest = origin_of(grant)
    local need = origin and "http" or grant
    if grant == "http" or grant:find("://", 1, true) and rest ~= "" and rest ~= "/" then
      return nil, ('cannot grant %q: HTTP is granted by origin, such as "https://example.com"'):format(grant)
    elseif not wanted[need] then
      return nil, ("%q is granted, but the script does not declare %q in its needs"):format(grant, need)
    end
    met[need], settled[origin or grant] = true, true
  end
  for _, need in ipairs(needs) do
    if not met[need] then
      local grant = need == "http" and "https://HOST" or need
      return nil, ("the script needs %q, which is not granted: add -grant %s"):format(need, grant)
    end
  end
  return tables.keys(settled)
end

---@param call scripting.Call
---@param what string
---@return true, nil, string
local function withheld(call, what)
  results.add_line(call.logs, "warn-only: would " .. secrets.hide(call.secrets, what))
  return true, nil, "the script is warn-only, so nothing was done"
end

---@param call scripting.Call
---@param given any
---@return boolean allowed, any ...
local function http(call, given)
  local request, problem = results.conform("ScriptHttpRequest", given or false, "request")
  if not request then
    return false, problem
  end
  local origin = origin_of(request.url or "")
  request.method = request.method or request.body and "POST" or "GET"
  if not origin then
    return false, "the request needs an http or https URL, with no spaces and no user"
  elseif not (call.world.any_origin or tables.set(call.script.Grants)[origin]) then
    return false, ("%s is not granted to the script"):format(origin)
  elseif not request.method:find("^%u+$") then
    return false, ("%q is not an HTTP method"):format(request.method)
  end
  for name, value in pairs(request.headers or {}) do
    if not name:find("^[%w_-]+$") or value:find("%c") or FRAMING[name:lower()] then
      return false, ("cannot send the header %q"):format(name)
    end
  end
  if call.script.WarnOnly and request.method ~= "GET" then
    return withheld(call, ("%s to %s"):format(request.method, origin))
  end
  return true, call.world.http(request)
end

---@param call scripting.Call
---@param name any
---@param given any
---@return boolean allowed, any ...
local function cluster(call, name, given)
  local method = type(name) == "string" and tables.set(call.script.Grants)[name] and grants.method(name)
  if not method then
    return false, ("%s is not granted to the script"):format(name)
  elseif method.kind ~= "read" and not call.hook.acts then
    return false, ("%s may only read, and %s does more"):format(call.hook.name, name)
  elseif given ~= nil and type(given) ~= "table" then
    return false, "the request must be a table"
  end
  -- A body can leave out the fields that the route gives.
  local body, rest = {}, {}
  for field, value in pairs(given or {}) do
    (schema.get(method.body_record).by_name[field] and body or rest)[field] = value
  end
  local request, problem = results.conform(method.body_record, body, "request")
  if request then
    rest, problem = results.conform(method.request_record, rest, "request")
  end
  if problem then
    return false, problem
  elseif call.script.WarnOnly and method.kind ~= "read" then
    return withheld(call, ("call %s %s"):format(name, require("json").encode(given or {})))
  end
  return true, call.world.call(name, tables.merge(request, rest))
end

--- Does what a hook waits for. A refusal is raised as an error in the script.
---@param call scripting.Call
---@param what "http"|"call"
---@param ... any
---@return boolean allowed, any ...
function grants.carry_out(call, what, ...)
  return (what == "http" and http or cluster)(call, ...)
end

return grants
