local hcl = require("hcl")
local kinds = require("hcl.kinds")
local schema = require("schema")
local test = require("tests.lib.test")

schema.record("SampleFile", { { "Groups", "[]SampleGroup", hcl = "group" } })
schema.record("SampleGroup", {
  { "Name", "string", label = true },
  { "Count", "?int", hcl = "count" },
  { "Text", "string", hcl = "text" },
  { "Wait", "duration", hcl = "wait" },
  { "Token", "string", hcl = "token", secret = true },
  { "Meta", "map[string]", hcl = "meta" },
  { "Config", "map[any]", hcl = "config" },
  { "Groups", "[]SampleGroup", hcl = "group" },
})

local function load(text, options)
  return hcl.load(text, "SampleFile", options)
end

local function group(body)
  return 'group "g" {\n' .. body .. "\n}\n"
end

local function first(text, options)
  return assert(load(text, options)).Groups[1]
end

local SAMPLE = group([[
  count = 2 # é
  wait  = "1m30s"
  text  = <<-EOT
    héllo
      ${upper("a")}
    EOT
  meta { a = 1 }
  config {
    args = ["${NOMAD_PORT_http}"]
    mount { path = "/" }
  }]])

local DECODED = {
  Name = "g",
  Count = 2,
  Wait = 90000000000,
  Text = "héllo\n  A\n",
  Meta = { a = "1" },
  Config = { args = { "${NOMAD_PORT_http}" }, mount = { { path = "/" } } },
}

test.case("a free-form block is as deep as the codecs carry, and no deeper", function()
  local legacy = require("hcl.legacy")
  local function lists(depth)
    return "a = " .. ("["):rep(depth - 1) .. ("]"):rep(depth - 1)
  end
  for _, read in ipairs({
    load,
    function(text)
      return legacy.load(text, "SampleFile", "old.hcl")
    end,
  }) do
    for fits, too_deep in pairs({
      [lists(64)] = lists(65),
      [("b {\n"):rep(31) .. ("}\n"):rep(31)] = ("b {\n"):rep(32) .. ("}\n"):rep(32),
      ["b" .. (' "l"'):rep(30) .. " {}"] = "b" .. (' "l"'):rep(31) .. " {}",
    }) do
      assert(schema.type("SampleFile"):copy(assert(read(group("config {\n" .. fits .. "\n}")))))
      test.fails(
        ":2:1: Limit exceeded: this holds more than 64",
        read(group("config {\n" .. too_deep .. "\n}"))
      )
    end
  end
end)

test.case("CRLF, a byte order mark, tabs and no final newline change nothing", function()
  test.equal(first(SAMPLE), DECODED)
  test.equal(first((SAMPLE:gsub("\n", "\r\n"))), DECODED)
  test.equal(first("\u{FEFF}" .. SAMPLE), DECODED)
  test.equal(first((SAMPLE:gsub(" = ", "\t=\t"))), DECODED)
  test.equal(first(SAMPLE:sub(1, -2)), DECODED)
end)

test.case("other encodings are named", function()
  test.fails("UTF-16", load("\255\254" .. SAMPLE:gsub(".", "%0\0")))
  test.fails("UTF-16", load((SAMPLE:gsub(".", "\0%0"))))
  test.fails("input.hcl:2:9: Invalid character encoding", load(group('text = "\233"')))
  test.fails("UTF-16", kinds.parse("namespace", "\255\254n\0", "n.hcl"))
end)

test.case("the JSON syntax gives the same", function()
  local text = [[{"variable": {"n": {"type": "number", "default": 2}}, "group": {"g": {"//": "a comment",
    "count": "${var.n}", "wait": "90s", "text": "héllo\n  ${upper(\"a\")}\n", "meta": {"a": 1},
    "config": {"args": ["${NOMAD_PORT_http}"], "mount": [{"path": "/"}]}}}}]]
  test.equal(first(text), DECODED)
end)

test.case("dynamic blocks and locals", function()
  local text = [[
    locals {
      sizes = { b = local.base + 1, a = local.base }
      base  = 1
    }
    dynamic "group" {
      for_each = local.sizes
      iterator = size
      labels   = [size.key]
      content { count = size.value }
    }]]
  test.equal(load(text), { Groups = { { Name = "a", Count = 1 }, { Name = "b", Count = 2 } } })
  test.fails("local", load("locals {\n a = local.b\n b = local.a\n}"))
end)

test.case("a variable comes from -var, a file, the environment or its default, in that order", function()
  local text = 'variable "n" {\n type = number\n default = 1\n}\n' .. group("count = var.n")
  local env, var_files = { NOMAD_VAR_n = "2" }, { { name = "v.hcl", text = "n = 3" } }
  test.equal(first(text).Count, 1)
  test.equal(first(text, { env = env }).Count, 2)
  test.equal(first(text, { env = env, var_files = var_files }).Count, 3)
  test.equal(first(text, { env = env, var_files = var_files, vars = { "n=4" } }).Count, 4)
  test.fails('variable "n"', load(text, { vars = { "n=many" } }))
  test.fails('does not declare "m"', load(text, { vars = { "m=1" } }))
  test.fails('"n"', load('variable "n" {}\n' .. group("count = var.n")))
end)

test.case("a variable's validation", function()
  local text = [[variable "n" {
    type = number
    validation {
      condition     = var.n > 0
      error_message = "It must be positive."
    }
  }]]
  test.equal(load(text, { vars = { "n=1" } }), {})
  test.fails("It must be positive.", load(text, { vars = { "n=0" } }))
end)

test.case("an error has the place, the blocks, a caret and a suggestion", function()
  local _, errors = load(group('group "é" {\n\tcuont = 1\n}\nwait = "soon"'), { filename = "web.hcl" })
  test.equal(
    errors,
    table.concat({
      'web.hcl:3:2: Unsupported argument: "cuont" is not expected here. Did you mean "count"?',
      '  in group "g" > group "é"',
      "  3 | \tcuont = 1",
      "    | \t^^^^^",
      "",
      'web.hcl:5:8: Unsuitable value type: invalid duration "soon"; write it like "30s" or "1h30m".',
      '  in group "g"',
      '  5 | wait = "soon"',
      "    |        ^^^^^^",
    }, "\n")
  )
end)

test.case("an error does not show a secret's line", function()
  local _, errors = load(group('token = ["hunter2"]'))
  test.contains(errors, "input.hcl:2:9")
  assert(not errors:find("hunter2"), errors)
end)

test.case("syntax from before HCL 2 gets its rewrite", function()
  for old, new in pairs({
    ['meta {\n"a.b" = "c"\n}'] = 'meta = {\n      "a.b" = "c"\n    }',
    ["group = {\ncount = 1\n}"] = "count = 1",
    ["meta { a = 1, b = 2 }"] = "meta {\n      a = 1\n      b = 2\n    }",
    ["meta = { a.b = 1 }"] = 'For the name, write "a.b"',
  }) do
    test.fails(new, load(group(old)))
  end
end)

test.case("what is past a limit is refused", function()
  local doubling = { "locals {", 'l0 = "ab"' }
  for i = 1, 40 do
    doubling[#doubling + 1] = ('l%d = "${local.l%d}${local.l%d}"'):format(i, i - 1, i - 1)
  end
  test.fails("Limit exceeded", load(table.concat(doubling, "\n") .. "\n}"))
  test.fails("larger than 16 MiB", load((" "):rep(17 << 20)))
  test.fails("deeper than 100", load(('group "g" {\n'):rep(10000)))
  test.fails("deeper than 100", load(('{"a":'):rep(10000)))
  test.fails("deeper than 100", kinds.parse("volume", ("a {"):rep(10000), "v.hcl"))
  for _, expression in ipairs({
    ("("):rep(10000),
    ("-"):rep(10000) .. "1",
    ('"${'):rep(10000),
    "setproduct(range(1000), range(1000), range(1000))",
    "try([for a in range(1000) : [for b in range(1000) : [for c in range(1000) : c]]], 1)",
    'format("%999999999d", 1)',
    'indent(999999999, "a")',
    'bcrypt("a", 30)',
    'yamldecode("' .. ("["):rep(1000) .. '")',
  }) do
    test.fails("Limit exceeded", hcl.evaluate(expression))
  end
end)

test.case("comments and blank lines buy no steps, and plain text needs none", function()
  local costly = "locals {\nx = [for a in range(1000) : length([for b in range(1000) : b])]\n}\n"
  test.fails("too many steps", load(("# padding\n\n"):rep(1 << 19) .. costly))
  local limits = require("hcl.limits")
  local steps = limits.steps
  test.cleanup(function()
    limits.steps = steps
  end)
  limits.steps = 0
  for _, name in ipairs({ "service", "batch", "system", "mesh" }) do
    assert(require("jobspec").parse(require("util.files").read(("tests/jobs/%s.nomad.hcl"):format(name))))
  end
end)

test.case("tokens are limited in both syntaxes, and words in a string are not tokens", function()
  local limits = require("hcl.limits")
  local tokens = limits.tokens
  test.cleanup(function()
    limits.tokens = tokens
  end)
  limits.tokens = 100
  local function parse(text)
    return require("hcl.diagnostic").protect(function()
      return require("hcl.parser").either_syntax(require("hcl.source").new(text, "a.hcl"))
    end)
  end
  local many = ("1,"):rep(100) .. "1"
  test.fails("more than 100 tokens", parse("a = [" .. many .. "]"))
  test.fails("more than 100 tokens", parse('{"a": [' .. many .. "]}"))
  assert(parse('a = "' .. many .. '"'))
end)

test.case("a large file is surveyed before it is parsed, and text does not count", function()
  local padding = "# " .. ("[,"):rep(100000) .. "\n"
  local function parse(text)
    return require("hcl.diagnostic").protect(function()
      return require("hcl.parser").either_syntax(require("hcl.source").new(text, "a.hcl"))
    end)
  end
  -- The mistake on the first line would be reported if the parser ran.
  local list, deep = "[" .. ("[1,2],"):rep(500001) .. "]", ("["):rep(101)
  test.fails("more than 1000000 elements", parse("a a a\nb = " .. list))
  test.fails("more than 1000000 elements", parse('{"a" "b": ' .. list .. "}"))
  test.fails("deeper than 100", parse(padding .. "a a a\nb = " .. deep))
  test.fails("deeper than 100", parse(padding .. "a a a\nb = " .. ('"${'):rep(101)))
  for _, text in ipairs({
    '"\\"' .. deep .. '"',
    '"' .. ("$${%%{"):rep(101) .. '"',
    '"${ "' .. deep .. '" }' .. deep .. '"',
    "<<-EOT\n" .. ('EOTX\n"[ ${ [1][0] } x EOT\n'):rep(101) .. "  EOT",
    "/* " .. deep .. " */ 1 // " .. deep,
    ("["):rep(100) .. ("]"):rep(100),
  }) do
    assert(parse(padding .. "a = " .. text .. "\n"))
    test.fails("deeper than 100", parse(padding .. "a a a\na = " .. text .. "\nb = " .. deep))
  end
  assert(parse('{"a": "' .. ("${"):rep(100000) .. '"}'))
end)

test.case("damaged files get errors, and never raise", function()
  local pieces =
    { "", '"', "{", "}", "[", "(", "${", "%{", "<<", "\n", "\\", "=", ",", "/*", "\0", "é", "null", "-1" }
  local format = require("hcl.format")
  math.randomseed(3)
  for _ = 1, 3000 do
    local at = math.random(#SAMPLE)
    local text = SAMPLE:sub(1, at) .. pieces[math.random(#pieces)] .. SAMPLE:sub(at + math.random(4))
    for _, read in ipairs({ load, format, require("hcl.legacy").load }) do
      local ok, value, errors = pcall(read, text, read ~= load and "SampleFile" or nil, "input.hcl")
      assert(ok and (value or errors), ("%s\n%s"):format(value, text))
    end
  end
end)

test.case("namespace, node pool and variable files", function()
  local text = 'name = "web"\nmeta { owner = "a" }\ncapabilities { disabled_task_drivers = ["raw_exec"] }'
  test.equal(
    kinds.parse("namespace", text, "n.hcl"),
    { Name = "web", Meta = { owner = "a" }, Capabilities = { DisabledTaskDrivers = { "raw_exec" } } }
  )
  test.fails('"name" must be set', kinds.parse("namespace", "", "n.hcl"))
  text = 'node_pool "gpu" {\nnode_identity_ttl = "1s"\nscheduler_config { scheduler_algorithm = "spread" }\n}'
  test.equal(
    kinds.parse("node_pool", text, "p.hcl"),
    { Name = "gpu", NodeIdentityTTL = 1000000000, SchedulerConfiguration = { SchedulerAlgorithm = "spread" } }
  )
  text = 'path = "a/b"\nitems { "k.1" = "v", port = 80 }'
  test.equal(kinds.parse("variable", text, "v.hcl"), { Path = "a/b", Items = { ["k.1"] = "v", port = "80" } })
end)

test.case("ACL policies, in both syntaxes", function()
  local want = {
    Namespaces = {
      { Name = "default", Policy = "read" },
      { Name = "web-*", Variables = { Paths = { { PathSpec = "a/*", Capabilities = { "list" } } } } },
    },
    Node = { Policy = "write" },
  }
  local text = [[
    namespace "default" { policy = "read" }
    namespace "web-*" { variables { path "a/*" { capabilities = ["list"] } } }
    node { policy = "write" }]]
  test.equal(kinds.parse("acl_policy", text, "p.hcl"), want)
  text = [[{"namespace": {"default": {"policy": "read"},
    "web-*": {"variables": {"path": {"a/*": {"capabilities": ["list"]}}}}}, "node": {"policy": "write"}}]]
  test.equal(kinds.parse("acl_policy", text, "p.json"), want)
  test.fails("must be one of", kinds.parse("acl_policy", 'node { policy = "all" }', "p.hcl"))
  test.fails('Did you mean "node"?', kinds.parse("acl_policy", 'nodes { policy = "read" }', "p.hcl"))
  test.fails("Invalid name", kinds.parse("acl_policy", 'namespace { policy = "read" }', "p.hcl"))
  test.fails("Duplicate node", kinds.parse("acl_policy", ('node { policy = "read" }\n'):rep(2), "p.hcl"))
  test.fails("no rules", kinds.parse("acl_policy", "", "p.hcl"))
end)

test.case("volume files", function()
  local text = [[
    type = "csi"
    capacity_min = "1GiB"
    capability { access_mode = "single-node-writer" }
    topology_request { required { topology { segments { rack = "r1" } } } }]]
  test.equal(kinds.parse("volume", text, "v.hcl"), {
    Type = "csi",
    RequestedCapacityMin = 1 << 30,
    RequestedCapabilities = { { AccessMode = "single-node-writer" } },
    RequestedTopologies = { Required = { Topologies = { { Segments = { rack = "r1" } } } } },
  })
  text = 'type = "host"\nconstraint { attribute = "${a}", semver = "> 1" }\nconstraint { value = 3 }'
  test.equal(
    kinds.parse("volume", text, "v.hcl").Constraints,
    { { LTarget = "${a}", Operand = "semver", RTarget = "> 1" }, { Operand = "=", RTarget = "3" } }
  )
  test.fails("v.hcl:1:16", kinds.parse("volume", 'capacity_max = "big"', "v.hcl"))
end)

return test.run()
