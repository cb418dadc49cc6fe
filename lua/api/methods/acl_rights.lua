--- What a caller may do, so that a program can offer only that.
local api = require("api")
local schema = require("schema")

schema.record("ACLGrant", {
  { "Scope", "string", doc = "A kind of rule, such as namespace, node or variables." },
  { "Name", "string", doc = "The pattern of the names that it is for." },
  { "Path", "string", doc = "Of variables: the pattern of the paths." },
  { "Capabilities", "[]string" },
})

schema.record("ACLRights", {
  { "Enabled", "bool", doc = "Whether access control is on." },
  { "Unlimited", "bool" },
  { "Token", "?ACLTokenStub" },
  { "Grants", "[]ACLGrant" },
})

api.method("ACL.Rights", {
  doc = "Says what the caller may do: the rules of all its policies, merged, with each capability spelt out.",
  route = "GET /v1/acl/rights",
  reply = { { "Rights", "ACLRights" } },
  result = "Rights",
  allow = "user",
  read = function(db, request)
    local caller = request.caller
    return {
      Rights = {
        Enabled = db.settings.acl,
        Unlimited = not caller or caller.unlimited,
        Token = caller and caller.token,
        Grants = caller and caller:grants(),
      },
    }
  end,
})
