local Caller = require("acl.caller")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function caller(texts, more)
  local policies = tables.map(texts, function(text)
    return { Name = "p", Rules = text }
  end)
  return Caller.new(tables.merge({ kind = "token", policies = policies }, more))
end

local function paths(namespace, rules)
  local blocks = tables.map(tables.keys(rules), function(path)
    return ('path "%s" { capabilities = ["%s"] }'):format(path, rules[path])
  end)
  return ('namespace "%s" { variables {\n%s\n} }'):format(namespace, table.concat(blocks, "\n"))
end

test.case("the closest pattern decides alone, and a denial beats a grant of the same name", function()
  local user = caller({
    'namespace "*" { policy = "write" }\nnamespace "*-web" { policy = "deny" }',
    'namespace "prod-*" { policy = "read" }\nnamespace "prod-db" { capabilities = ["submit-job"] }',
    'namespace "prod-db" { capabilities = ["read-logs"] }\nnamespace "old" { policy = "deny" }',
    'namespace "old" { policy = "write" }',
  })
  for namespace, want in pairs({
    test = { true, true, true },
    ["test-web"] = { false, false, false },
    ["prod-web"] = { true, false, false },
    ["prod-db"] = { false, true, true },
    old = { false, false, false },
  }) do
    test.equal(
      tables.map({ "read-job", "submit-job", "read-logs" }, function(wanted)
        return user:in_namespace(namespace, wanted)
      end),
      want,
      namespace
    )
  end
end)

test.case("levels and capabilities bring what they imply, and no more", function()
  local user = caller({
    'node { policy = "write" }\nplugin { policy = "list" }\nagent { policy = "write" }',
    'agent { policy = "deny" }\nnamespace "a" { capabilities = ["host-volume-register", "list-jobs"] }',
  })
  test.equal(
    { user:may("node", "read"), user:may("plugin", "read"), user:may("agent", "read") },
    { true, false, false }
  )
  test.equal(
    { user:in_namespace("a", "host-volume-read"), user:in_namespace("a", "host-volume-delete") },
    { true, false }
  )
  test.equal(
    { user:in_namespace("a", "list-jobs+read-job"), user:in_namespace("a", "read-job list-jobs") },
    { false, true }
  )
end)

test.case("variables go by their own rules", function()
  local user = caller({
    'namespace "a" { policy = "write" }',
    paths("*", { ["app/*"] = "write", ["app/root/*"] = "deny" }),
  })
  local function on(path, wanted)
    return user:on_variable("a", path, wanted)
  end
  test.equal(
    { on("app/x", "write"), on("app/x", "list"), on("app/root/x", "write"), on("app", "write") },
    { true, false, false, false }
  )
end)

test.case("a variable's rule is as close as its namespace and its path together", function()
  local user = caller({
    paths("prod", { ["x*"] = "read", ["a/b"] = "read" }),
    paths("prod*", { ["x/*"] = "deny" }),
    paths("*prod", { ["a/b"] = "deny" }),
  })
  test.equal(
    tables.map({ "x/y", "xy", "a/b" }, function(path)
      return user:on_variable("prod", path, "read")
    end),
    { false, true, true }
  )
end)

test.case("only a rule for the very path takes a workload's own variable away", function()
  local own = { kind = "workload", claims = { nomad_namespace = "prod" } }
  own.own_variables = tables.set({ "nomad/jobs", "nomad/jobs/web" })
  local user = caller({ paths("*", { ["nomad/jobs"] = "list", ["nomad/jobs/*"] = "deny" }) }, own)
  test.equal({
    user:on_variable("prod", "nomad/jobs/web", "read"),
    user:on_variable("prod", "nomad/jobs/web", "write"),
    user:on_variable("dev", "nomad/jobs/web", "read"),
    user:on_variable("prod", "nomad/jobs", "read"),
    user:on_variable("dev", "nomad/jobs", "list"),
  }, { true, false, false, false, true })
end)

return test.run()
