--- Auth methods, and their binding rules.
local api = require("api")
local checks = require("acl.checks")
local state = require("server.state")
require("schema.login")

---@param record table?
---@return table?
local function shown(record)
  return require("acl.login.settings").redact(record)
end

--- The two have the same four methods.
---@param kind { name: string, noun: string, path: string, id: string, rows: string, check: string, fields: string[], listers: api.Rule }
local function declare(kind)
  local record, path = "ACL" .. kind.name, "/v1/acl/" .. kind.path
  local one, many, id, ids = table.unpack(kind.fields)
  local missing = ("ACL %s not found"):format(kind.noun)

  api.method(("ACL.List%ss"):format(kind.name), {
    doc = ("Lists %ss."):format(kind.noun),
    route = ("GET %ss"):format(path),
    reply = { { many, ("[]%sStub"):format(record) } },
    result = many,
    allow = kind.listers,
    needs_acl = true,
    read = function(db, request)
      return state.logins[kind.rows]:page(db, request, many)
    end,
  })

  api.method("ACL.Get" .. kind.name, {
    doc = ("Reads one %s."):format(kind.noun),
    route = ("GET %s/{%s}"):format(path, id),
    request = { { id, "string" } },
    reply = { { one, "?" .. record } },
    result = one,
    missing = missing,
    allow = "management",
    needs_acl = true,
    read = function(db, request)
      local found = state.logins[kind.rows]:get(db, request[id])
      return { [one] = shown(found), Index = found and found.ModifyIndex }
    end,
  })

  api.method(("ACL.Upsert%ss"):format(kind.name), {
    doc = ("Creates or changes one %s. Most fields that are left empty keep their values."):format(kind.noun),
    route = { ("PUT %s/{InPath}"):format(path), "PUT " .. path },
    request = { { many, "[]" .. record } },
    body = { { embed = record } },
    from_http = checks.one_of(many, record, kind.id, ("ACL %s %s"):format(kind.noun, kind.id)),
    reply = { { many, "[]" .. record } },
    result_type = record,
    to_http = checks.first_of(many),
    allow = "management",
    needs_acl = true,
    authoritative = true,
    write = function(db, request)
      local rows, stored = state.logins[kind.rows], {}
      for position, new in ipairs(request[many] or {}) do
        local old = rows:get(db, new[kind.id])
        local problem = require("acl.login.settings")[kind.check](db, new, old)
        if problem then
          return nil, ("invalid %s: %s"):format(kind.noun, problem), 400
        end
        new.CreateTime, new.ModifyTime = old and old.CreateTime or db.now, db.now
        stored[position] = shown(rows:save(db, new))
      end
      return { [many] = stored }
    end,
  })

  api.method(("ACL.Delete%ss"):format(kind.name), {
    doc = ("Removes one %s. Tokens that it gave stay valid."):format(kind.noun),
    route = ("DELETE %s/{InPath}"):format(path),
    request = { { ids, "[]string" } },
    from_http = checks.named_in_path(ids),
    allow = "management",
    needs_acl = true,
    authoritative = true,
    write = function(db, request)
      for _, each in ipairs(request[ids] or {}) do
        if not state.logins[kind.rows]:remove(db, each) then
          return nil, missing, 404
        end
      end
      return {}
    end,
  })
end

declare({
  name = "AuthMethod",
  noun = "auth method",
  path = "auth-method",
  id = "Name",
  rows = "methods",
  check = "method",
  fields = { "AuthMethod", "AuthMethods", "MethodName", "Names" },
  listers = "anyone",
})

declare({
  name = "BindingRule",
  noun = "binding rule",
  path = "binding-rule",
  id = "ID",
  rows = "rules",
  check = "rule",
  fields = { "ACLBindingRule", "ACLBindingRules", "ACLBindingRuleID", "ACLBindingRuleIDs" },
  listers = "management",
})
