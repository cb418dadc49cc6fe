--- What a method's `allow` means.
local rule = {}

--- Every part that is given must hold. A scope's value lists capabilities, of which one is enough.
---@class acl.Rule
---@field namespace string? in the request's namespace, or in that of the object named by `of`
---@field of ("alloc"|"eval"|"deployment"|"scaling_policy"|"recommendation")? if there is no such object, any namespace will do
---@field lists ("namespace"|"node_pool")? the namespace may be "*", or the pools all, and `request.visible` then tells which to show
---@field node_pool string? on the pools that `pools` gives, or else on the request's `Name`
---@field pools (fun(request: any): string[])?
---@field node string?
---@field agent string?
---@field operator string?
---@field plugin string?
---@field quota string?
---@field variable (fun(request: any): string, string, string?)? gives the capability, the path, and a namespace other than the request's
---@field variables string? on some path of the namespace, which may be "*"
---@field when (fun(caller: acl.Caller, request: any, place: acl.Place): any)?
---@field shows string? capabilities that decide `request.visible`, without being required
---@field or_workload boolean? any workload may call, whatever the other parts say
---@field or_node (fun(db: server.Db, node_id: string, request: any): any)? and so may a node for which this is true

--- Where stored objects are looked up.
---@alias acl.Place { db: server.Db?, client: client.Client? }

local PLAIN = { "node", "agent", "operator", "plugin", "quota" }

--- The rules that are one word: the kinds of caller that pass, beside management. Those that are `false`
--- do not go by ACLs.
---@type table<string, false|table<string, true>>
local NAMED = {
  anyone = false,
  client = false,
  server = false,
  internal = false,
  management = {},
  token = { token = true },
  user = { token = true, anonymous = true, workload = true },
  valid = { token = true, anonymous = true, workload = true, node = true, introduction = true },
}
local PARTS =
  [[ namespace of lists node_pool pools node agent operator plugin quota variable variables when shows
  or_workload or_node ]]

---@param allow any
---@return boolean
function rule.is_valid(allow)
  if type(allow) ~= "table" then
    return NAMED[allow] ~= nil
  end
  for part in pairs(allow) do
    if not PARTS:find("%s" .. part .. "%s") then
      return false
    end
  end
  return next(allow) ~= nil
end

---@param allow api.Rule
---@return boolean
function rule.needs_caller(allow)
  return NAMED[allow] ~= false
end

---@param part string of the state
---@param field string of the request
---@return fun(place: acl.Place, request: table): string?
local function collected(part, field)
  return function(place, request)
    local packed = require("server.state")[part].rows:get(place.db, request[field])
    return packed and require("server.state").listing.namespace_of(packed)
  end
end

local stored_alloc = collected("allocs", "AllocID")

--- How the namespace of each kind of object is found.
---@type table<string, fun(place: acl.Place, request: table): string?>
local OWNERS = {
  eval = collected("evals", "EvalID"),
  deployment = collected("deployments", "DeploymentID"),
  alloc = function(place, request)
    local runner = place.client and place.client.allocs[request.AllocID]
    return runner and runner.alloc.Namespace or place.db and stored_alloc(place, request)
  end,
  scaling_policy = function(place, request)
    local policy = require("server.state").scaling.rows:get(place.db, request.ID)
    return policy and policy.Target.Namespace
  end,
  recommendation = function(place, request)
    local found = require("server.state").recommendations.rows:get(place.db, request.RecommendationID)
    return found and found.Namespace
  end,
}

---@param allow acl.Rule
---@param caller acl.Caller
---@param request table
---@param place acl.Place
---@return boolean
local function in_namespace(allow, caller, request, place)
  local wanted = allow.namespace --[[@as string]]
  if allow.of then
    local owner = OWNERS[allow.of](place, request)
    return owner and caller:may("namespace", wanted, owner)
      or not owner and caller:may_somewhere("namespace", wanted)
  elseif allow.lists == "namespace" and request.Namespace == "*" then
    return caller:may_somewhere("namespace", wanted)
  end
  return caller:may("namespace", wanted, request.Namespace)
end

---@param allow acl.Rule
---@param caller acl.Caller
---@param request table
---@return boolean
local function on_pools(allow, caller, request)
  for _, name in ipairs(allow.pools and allow.pools(request) or { request.Name }) do
    if not caller:may("node_pool", allow.node_pool, name) then
      return false
    end
  end
  return caller:may_somewhere("node_pool", allow.node_pool)
end

---@param allow acl.Rule
---@param caller acl.Caller
---@param request table
---@param place acl.Place
---@return boolean
local function holds(allow, caller, request, place)
  for _, scope in ipairs(PLAIN) do
    if allow[scope] and not caller:may(scope, allow[scope]) then
      return false
    end
  end
  if allow.variable then
    local wanted, path, namespace = allow.variable(request)
    if not caller:on_variable(namespace or request.Namespace, path or "", wanted) then
      return false
    end
  end
  return (not allow.namespace or in_namespace(allow, caller, request, place))
    and (not allow.node_pool or on_pools(allow, caller, request))
    and (not allow.variables or caller:on_some_variable(request.Namespace, allow.variables))
    and (not allow.when or allow.when(caller, request, place) and true or false)
end

--- Decides on a request, and gives it `caller` and, for a list, `visible`.
---@param allow api.Rule
---@param caller acl.Caller
---@param request table
---@param place acl.Place
---@return boolean
function rule.admits(allow, caller, request, place)
  request.caller, request.visible = caller, nil
  if caller.unlimited or type(allow) == "string" then
    return caller.unlimited or NAMED[allow][caller.kind] == true
  elseif caller.kind == "introduction" then
    return false
  elseif caller.kind == "node" then
    return allow.or_node and place.db and allow.or_node(place.db, caller.node_id, request) and true or false
  elseif caller.kind == "workload" and allow.or_workload then
    return true
  end
  local scope = allow.lists
  request.visible = scope and caller:filter(scope, allow.shows or allow[scope])
  return holds(allow, caller, request, place)
end

return rule
