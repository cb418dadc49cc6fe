local api = require("api")
local router = require("api.router")
local schema = require("schema")
local tables = require("util.tables")
local test = require("tests.lib.test")

test.case("a method that does not say who may call it fails to load", function()
  test.raises("does not say who may call it", api.method, "Test.Open", { doc = "x", agent = print })
  local misspelt = { doc = "x", agent = print, allow = { namspace = "read-job" } }
  test.raises("does not say who may call it", api.method, "Test.Slip", misspelt)
  test.raises("has no handler", api.method, "Test.Idle", { doc = "x", allow = "anyone" })
end)

test.case("every method's records compile, and an internal one has no route", function()
  for name, method in pairs(api.all()) do
    for _, type in ipairs({ method.request_record, method.body_record, method.reply_type, method.result_type }) do
      schema.type(type)
    end
    require("api.parameters").write(method, {})
    assert(method.guarded or method.allow == "anyone" or not method.routes[1], name)
  end
end)

test.case("the route with the most fixed text wins", function()
  for target, want in pairs({
    ["/v1/job/a/b"] = { "Job.GetJob", { JobID = "a/b" } },
    ["/v1/job/a/b/summary"] = { "Job.Summary", { JobID = "a/b" } },
    ["/v1/job/a%2Fsummary"] = { "Job.GetJob", { JobID = "a/summary" } },
    ["/v1/deployment/allocations/x"] = { "Deployment.Allocations", { DeploymentID = "x" } },
    ["/v1/node/pools"] = { "NodePool.List", {} },
  }) do
    local method, fields = router.find("GET", target)
    test.equal({ method.name, fields }, want)
  end
end)

local function needs(allow)
  if type(allow) == "string" then
    return ({ anyone = "", user = "", valid = "", token = "any token" })[allow] or allow
  end
  local parts = {}
  for _, scope in ipairs({
    "namespace",
    "variables",
    "node_pool",
    "node",
    "agent",
    "operator",
    "plugin",
    "quota",
  }) do
    parts[#parts + 1] = allow[scope] and scope .. ": " .. allow[scope]:gsub(" ", " or ")
  end
  parts[#parts + 1] = allow.variable and "variables: by the path and the operation"
  parts[#parts + 1] = allow.when and "rights to what it concerns"
  return table.concat(parts, "; ")
end

test.case("the reference lists the routes as they are", function()
  local lines = {
    "# API reference",
    "",
    "Made from the method table. [HTTP API](api.md) describes what all routes share. The method's name is also its",
    "call in the SDK and in RPC.",
    "",
    "| Route | Method | Parameters | Does | With ACLs, needs |",
    "|---|---|---|---|---|",
  }
  for name, method in tables.sorted(api.all()) do
    local routes = tables.map(method.routes, function(route)
      return ("`%s %s%s`"):format(route.verb, route.path, route.flag and "?" .. route.flag or "")
    end)
    local parameters = tables.extend(tables.keys(method.query), { method.filters and "filter" or nil })
    lines[#lines + 1] = routes[1]
      and ("| %s | %s | %s | %s | %s |"):format(
        table.concat(routes, "<br>"),
        name,
        table.concat(parameters, ", "),
        method.doc,
        needs(method.allow)
      )
  end
  require("tests.lib.generated")("docs/api-reference.md", table.concat(lines, "\n") .. "\n")
end)

test.case("a call that reaches a server as it stops is turned away before any state is read", function()
  local method = assert(require("api").find("Node.UpdateStatus"))
  local stopped = { stopping = true, settings = { region = "global" } }
  test.fails(require("api.errors").NO_LEADER, require("server.routing")(stopped, method, { Region = "" }, {}))
end)

return test.run()
