--- The kinds that are copied field for field, and the credentials that cannot be.
local import = require("cmd.lib.import")
local tables = require("util.tables")

local found, must, pick = import.found, import.must, import.pick

---@type table<string, import.Kind>
local kinds = {}

---@param theirs table
---@param ours table|false|nil
---@param fields string
---@param write fun(record: table): any, string?
---@return import.Item
local function compare(theirs, ours, fields, write)
  local wanted = pick(theirs, fields)
  return {
    verdict = not ours and "absent" or tables.deep_equal(wanted, pick(ours --[[@as table]], fields)) and "same" or "differs",
    copy = function()
      return write(wanted)
    end,
  }
end

--- A list of access control; empty if that is off in the other cluster.
---@param method table
---@return table[]
local function acl_list(method)
  local list, problem = method:all()
  return not list and problem:find("ACL support disabled") and {} or must(list, problem)
end

function kinds.namespaces(run, offer)
  local fields =
    "Name Description Capabilities NodePoolConfiguration VaultConfiguration ConsulConfiguration Meta"
  for _, theirs in ipairs(must(run.from.Namespace.ListNamespaces:all())) do
    offer(theirs.Name, function()
      local ours = found(run.to.Namespace.GetNamespace({ Name = theirs.Name }))
      local item = compare(theirs, ours, fields, run.to.Namespace.UpsertNamespaces)
      -- Every cluster starts with one, which nobody here has chosen.
      if item.verdict == "differs" and ours.Name == "default" and ours.ModifyIndex == ours.CreateIndex then
        item.verdict = "due"
      end
      item.note = theirs.Quota ~= "" and "without its quota" or nil
      return item
    end)
  end
end

kinds["node-pools"] = function(run, offer)
  local fields = "Name Description Meta NodeIdentityTTL SchedulerConfiguration"
  for _, theirs in ipairs(must(run.from.NodePool.List:all())) do
    if theirs.Name ~= "all" and theirs.Name ~= "default" then
      offer(theirs.Name, function()
        local ours = found(run.to.NodePool.GetNodePool({ Name = theirs.Name }))
        return compare(theirs, ours, fields, run.to.NodePool.UpsertNodePools)
      end)
    end
  end
end

function kinds.policies(run, offer)
  for _, stub in ipairs(acl_list(run.from.ACL.ListPolicies)) do
    offer(stub.Name, function()
      local request = { Name = stub.Name }
      local theirs, ours = must(run.from.ACL.GetPolicy(request)), found(run.to.ACL.GetPolicy(request))
      return compare(theirs, ours, "Name Description JobACL Rules", run.to.ACL.UpsertPolicies)
    end)
  end
end

function kinds.roles(run, offer)
  for _, theirs in ipairs(acl_list(run.from.ACL.ListRoles)) do
    offer(theirs.Name, function()
      local ours = found(run.to.ACL.GetRoleByName({ RoleName = theirs.Name }))
      return compare(theirs, ours, "Name Description Policies", function(role)
        return run.to.ACL.UpsertRoles(tables.merge(role, { ID = ours and ours.ID or nil }))
      end)
    end)
  end
end

function kinds.variables(run, offer)
  for _, stub in ipairs(must(run.from.Variables.List:all({ Namespace = "*" }))) do
    offer(stub.Namespace .. "/" .. stub.Path, function()
      local place = { Namespace = stub.Namespace, Path = stub.Path }
      local theirs, ours = must(run.from.Variables.Read(place)), found(run.to.Variables.Read(place))
      if not next(theirs.Items or {}) then
        return { verdict = "left", note = "it is only a lock" }
      end
      local item = compare(theirs, ours, "Items", function(variable)
        return run.to.Variables.Apply(
          tables.merge(place, variable, { CheckIndex = ours and ours.ModifyIndex or 0 })
        )
      end)
      item.note = theirs.Lock and "without its lock" or nil
      return item
    end)
  end
end

function kinds.logins(run, offer)
  local function leave(list, noun, name_of, note)
    for _, each in ipairs(acl_list(list)) do
      offer(noun .. " " .. name_of(each), function()
        return { verdict = "left", note = note }
      end)
    end
  end
  leave(run.from.ACL.ListTokens, "token", function(token)
    return token.Name ~= "" and token.Name or token.AccessorID
  end, "a token's secret cannot be chosen; create a new one")
  leave(run.from.ACL.ListAuthMethods, "auth method", function(method)
    return method.Name
  end, "its secrets cannot be read; create it and its binding rules again")
end

return kinds
