--- What a set of policies grants. It is pure: rules go in, and questions are answered.
local glob = require("util.glob")
local tables = require("util.tables")

local rights = {}

local READ_JOBS = "list-jobs parse-job read-job csi-list-volume csi-read-volume host-volume-read "
local SCALE = "list-scaling-policies read-scaling-policy read-job-scaling "
local LEVELS = { read = "read", write = "read write", list = "list" }

--- By scope: its field in `ACLRules`, what each `policy` stands for, and what a capability brings with it.
---@type table<string, { field: string, policies: table<string, string>, implies: table<string, string>? }>
local SCOPES = {
  namespace = {
    field = "Namespaces",
    policies = {
      read = READ_JOBS .. SCALE,
      scale = SCALE .. "scale-job read-job submit-recommendation",
      write = READ_JOBS .. SCALE .. [[submit-job dispatch-job read-logs read-fs alloc-exec alloc-lifecycle
        csi-write-volume csi-mount-volume host-volume-write scale-job submit-recommendation]],
    },
    implies = {
      ["host-volume-create"] = "host-volume-read",
      ["host-volume-register"] = "host-volume-create",
      ["host-volume-write"] = "host-volume-register host-volume-delete",
    },
  },
  node_pool = { field = "NodePools", policies = { read = "read", write = "read write delete" } },
  host_volume = {
    field = "HostVolumes",
    policies = { read = "mount-readonly", write = "mount-readwrite" },
    implies = { ["mount-readwrite"] = "mount-readonly" },
  },
  agent = { field = "Agent", policies = LEVELS },
  node = { field = "Node", policies = LEVELS },
  quota = { field = "Quota", policies = LEVELS },
  plugin = { field = "Plugin", policies = { list = "list", read = "list read", write = "list read write" } },
  operator = {
    field = "Operator",
    policies = {
      read = "read keyring-read license-read",
      write = "read write keyring-read keyring-rotate keyring-delete license-read snapshot-save",
    },
  },
  sentinel = {
    field = "Sentinel",
    policies = { read = "sentinel-read", write = "sentinel-read sentinel-submit sentinel-delete" },
  },
}

--- Nomad's manual has `write` give `list` too, but its servers do not.
local VARIABLE_IMPLIES = { read = "list" }
local NONE = {}

--- Capabilities by the pattern of the names that they are for. A scope without names uses "*".
---@alias acl.Grants table<string, table<string, true>>

---@class acl.Rights
---@field package scopes table<string, acl.Grants>
---@field package variables table<string, acl.Grants> by the pattern of the namespace
---@field package last_grants acl.Grants?
---@field package last_name string?
---@field package last_held table<string, true>?
local Rights = {}
Rights.__index = Rights

---@param held table<string, true>
---@param words string?
---@param implies table<string, string>?
local function add(held, words, implies)
  for word in (words or ""):gmatch("%S+") do
    held[word] = true
    add(held, implies and implies[word], implies)
  end
end

---@param parent table
---@param key string
---@return table
local function child(parent, key)
  parent[key] = parent[key] or {}
  return parent[key]
end

--- Rules of the same name merge.
---@param policies table[] sparse ACLRules
---@return acl.Rights
function rights.compile(policies)
  local self = setmetatable({ scopes = {}, variables = {} }, Rights)
  for name, scope in pairs(SCOPES) do
    local grants = child(self.scopes, name)
    for _, rules in ipairs(policies) do
      local stated = rules[scope.field]
      for _, rule in ipairs(stated and (stated[1] and stated or { stated }) or NONE) do
        local pattern = rule.Name or "*"
        local held = child(grants, pattern)
        add(held, scope.policies[rule.Policy] or rule.Policy, scope.implies)
        add(held, table.concat(rule.Capabilities or NONE, " "), scope.implies)
        for _, path in ipairs(rule.Variables and rule.Variables.Paths or NONE) do
          local words = table.concat(path.Capabilities or NONE, " ")
          add(child(child(self.variables, pattern), path.PathSpec), words, VARIABLE_IMPLIES)
        end
      end
    end
  end
  return self
end

--- How many characters of a name a pattern leaves to its stars; -1 if it is the name itself.
---@param pattern string
---@param name string
---@return integer? distance nil if it does not match
local function distance(pattern, name)
  return pattern == name and -1 or glob.matches(pattern, name) and #name - #pattern:gsub("%*", "") or nil
end

--- Of two rules that are equally close, the one whose pattern sorts first applies.
---@param grants acl.Grants
---@param name string
---@return table<string, true>? held, integer? distance
local function closest(grants, name)
  if grants[name] then
    return grants[name], -1
  end
  local best, least
  for pattern in pairs(grants) do
    local apart = distance(pattern, name)
    if apart and (not least or apart < least or apart == least and pattern < best) then
      best, least = pattern, apart
    end
  end
  return grants[best], least
end

---@param held table<string, true>?
---@param wanted string capabilities, of which one is enough, where "a+b" is both; or "any"
---@return boolean
local function suffices(held, wanted)
  if not held or held.deny then
    return false
  elseif held[wanted] or wanted == "any" then
    return next(held) ~= nil
  end
  for first, second in wanted:gmatch("([%l-]+)%+?([%l-]*)") do
    if held[first] and (second == "" or held[second]) then
      return true
    end
  end
  return false
end

---@param scope string
---@param wanted string
---@param name string? of the namespace, node pool or volume
---@return boolean
function Rights:allow(scope, wanted, name)
  local grants = self.scopes[scope]
  name = name or "*"
  -- A token mostly asks about one name again and again, and matching patterns is slow.
  if grants ~= self.last_grants or name ~= self.last_name then
    self.last_grants, self.last_name, self.last_held = grants, name, closest(grants, name)
  end
  return suffices(self.last_held, wanted)
end

--- Whether there may be a name for which `allow` is true.
---@param scope string
---@param wanted string
---@return boolean
function Rights:allow_somewhere(scope, wanted)
  for _, held in pairs(self.scopes[scope]) do
    if suffices(held, wanted) then
      return true
    end
  end
  return false
end

---@param namespace string
---@param path string
---@param wanted string
---@return boolean allowed
---@return boolean exact a rule names this very path
function Rights:allow_variable(namespace, path, wanted)
  local best, least, exact = nil, math.maxinteger, false
  for pattern, paths in tables.sorted(self.variables) do
    local outer = distance(pattern, namespace)
    local held, inner = closest(outer and paths or NONE, path)
    -- Both count as one pattern, which is the name itself only if both parts are.
    local apart = outer and inner and (outer + inner == -2 and -1 or math.max(outer, 0) + math.max(inner, 0))
    if apart and apart < least then
      best, least, exact = held, apart, inner == -1
    end
  end
  return suffices(best, wanted), exact
end

---@param namespace string or "*" for any
---@param wanted string
---@return boolean
function Rights:allow_some_variable(namespace, wanted)
  for pattern, paths in pairs(self.variables) do
    for _, held in pairs((namespace == "*" or glob.matches(pattern, namespace)) and paths or NONE) do
      if suffices(held, wanted) then
        return true
      end
    end
  end
  return false
end

--- In the order of their scopes and patterns.
---@return table[] ACLGrant
function Rights:list()
  local list = {}
  for scope, grants in tables.sorted(self.scopes) do
    for pattern, held in tables.sorted(grants) do
      list[#list + 1] = { Scope = scope, Name = pattern, Capabilities = tables.keys(held) }
    end
  end
  for pattern, paths in tables.sorted(self.variables) do
    for path, held in tables.sorted(paths) do
      list[#list + 1] = { Scope = "variables", Name = pattern, Path = path, Capabilities = tables.keys(held) }
    end
  end
  return list
end

local MOST_TEXT = 128 * 1024

--- Policies that have been read, by their text.
local parsed = setmetatable({}, { __mode = "v" })

---@param text string a policy's rules, in HCL or JSON
---@return table? rules, string? problem
function rights.parse(text)
  if #text > MOST_TEXT then
    return nil, ("the rules are longer than %d bytes"):format(MOST_TEXT)
  end
  local rules, problem = parsed[text] or not text:find("%S") and {} or nil, nil
  if not rules then
    rules, problem = require("hcl.kinds").parse("acl_policy", text, "rules")
    parsed[text] = rules
  end
  return rules, problem
end

--- A policy's rules, with the capabilities that each `policy` stands for spelt out.
---@param text string
---@return table ACLRules
function rights.explain(text)
  local rules = tables.deep_copy(rights.parse(text) or {})
  for _, scope in pairs(SCOPES) do
    for _, rule in ipairs(rules[scope.field] or NONE) do
      local held = tables.set(rule.Capabilities)
      add(held, scope.policies[rule.Policy] or rule.Policy)
      rule.Capabilities = tables.keys(held)
    end
  end
  return rules
end

return rights
