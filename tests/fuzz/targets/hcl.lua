--- Both dialects of HCL, and jobs from their text through admission.
local check = require("tests.fuzz.check")
local hcl = require("hcl")
local samples = require("tests.fuzz.samples")
local schema = require("schema")
local tables = require("util.tables")

local function admit(spec)
  schema.type("JobSpec"):to_json(spec)
  local job, remarks = require("jobspec.admission").run(require("jobspec.canonical")(spec))
  check.message(table.concat(remarks, "\n"))
  if job then
    local stored = assert(schema.type("Job"):unpack(schema.type("Job"):pack(job)))
    require("jobspec.diff").jobs(nil, stored, true)
  end
  return job
end

-- stylua: ignore
local OPERANDS = {
  "0", "1", "-1", "2.5", "1e30", "9223372036854775807", "-9223372036854775808", "1e-30", '""', '"a"', '"é,b"', '"%d%[2]s"',
  '"(a*)"', '"10.0.0.0/8"', '"::/0"', '"2024-02-29T10:00:00Z"', '"1h"', '"[1]"', '"a: [b]"', '"YQ=="', "true", "null", "[]", "[1, 2]",
  '["a", null]', '[[1], ["a"]]', "{}", "{ a = 1 }", "{ a = [null], b = {} }", 'toset(["a"])', "convert([], list(string))",
  'convert({ a = "b" }, map(string))', "convert(null, list(any))", "convert(null, string)", "1 / 0",
}
local OPERATORS = { "+", "-", "*", "/", "%", "==", "<", "&&", "? 1 :" }

local FUNCTIONS = tables.filter(tables.keys(require("hcl.functions").family), function(name)
  return name ~= "bcrypt" -- which is slow on purpose
end)

local function expression(random, depth)
  if depth > 1 and not random:one_in(depth * 2) then
    return random:pick(OPERANDS)
  end
  local operands = {}
  for position = 1, 3 do
    operands[position] = expression(random, depth + 1)
  end
  if random:one_in(8) then
    return ("(%s %s %s)"):format(operands[1], random:pick(OPERATORS), operands[2])
  end
  return ("%s(%s)"):format(random:pick(FUNCTIONS), table.concat(operands, ", ", 1, random:number(3)))
end

local function blocks_in(page)
  return samples.matches(page, "```hcl\n(.-)```")
end

return {
  hcl_job = {
    rounds = 300,
    seeds = samples.jobs,
    run = function(text)
      local spec = check.result(require("jobspec").parse(text))
      return spec and admit(spec)
    end,
  },

  json_job = {
    rounds = 300,
    seeds = function()
      return tables.map(samples.jobs(), function(source)
        local spec = require("jobspec").parse(source)
        return spec and schema.type("JobSpec"):to_json(spec):gsub('"%w+":null,', "") or "{}"
      end)
    end,
    invent = function(random)
      return schema.type("JobSpec"):to_json(samples.value(random, "JobSpec"))
    end,
    run = function(text)
      local spec = check.result(require("jobspec.from_json")(text))
      return spec and admit(spec)
    end,
  },

  hcl_expression = {
    rounds = 2000,
    seeds = function()
      return samples.matches("tests/hcl/expressions.txt", "\n([^\n]*)  =>")
    end,
    invent = function(random)
      return expression(random, 1)
    end,
    run = function(text)
      return check.result(hcl.evaluate(text)) ~= nil
    end,
  },

  hcl_format = {
    rounds = 200,
    seeds = function()
      return tables.extend(samples.files("tests/hcl", "tidy%.hcl$"), blocks_in("docs/hcl.md"))
    end,
    run = function(text)
      local format = require("hcl.format")
      local tidy = check.result(format(text, "a.hcl"))
      if tidy then
        check.same(tidy:gsub("%s", ""), text:gsub("^\u{feff}", ""):gsub("%s", ""), "the text")
        check.same(format(tidy, "a.hcl"), tidy, "the layout")
      end
      return tidy
    end,
  },

  config = {
    rounds = 400,
    seeds = function()
      local seeds = samples.files("tests/hcl", "^agent")
      tables.extend(seeds, samples.files("examples/config", "%.hcl$"))
      for _, page in ipairs({ "configuration", "cluster", "tls", "consul", "vault", "metrics", "keyring" }) do
        tables.extend(seeds, blocks_in("docs/" .. page .. ".md"))
      end
      return seeds
    end,
    run = function(text)
      require("config")
      local sparse = check.result(require("hcl.legacy").load(text, "AgentConfig", "agent.hcl"))
      if sparse then
        local merged = require("config.merge")("AgentConfig", {}, sparse)
        local complete = schema.type("AgentConfig"):complete(merged)
        check.message(table.concat(require("config.validate")(complete), "\n"))
        require("config").check_supported(complete)
      end
      return sparse
    end,
  },

  acl_policy = {
    rounds = 700,
    seeds = function()
      local as_json =
        '{"namespace": {"a*": {"policy": "read", "variables": {"path": {"*": {"capabilities": ["list"]}}}}}}'
      return tables.extend(
        { as_json, 'host_volume "a" { policy = "write" }\nnode { policy = "deny" }' },
        blocks_in("docs/acl.md")
      )
    end,
    run = function(text)
      local rights = require("acl.rights")
      local rules = check.result(rights.parse(text))
      if rules then
        local granted = rights.compile({ rules })
        granted:allow("namespace", "read-job", "apps")
        granted:allow_variable("apps", "nomad/jobs/web", "read")
        rights.explain(text)
      end
      return rules
    end,
  },

  --- Namespaces, node pools, variables and volumes.
  small_files = {
    rounds = 200,
    seeds = function()
      local seeds = {}
      for _, page in ipairs({ "namespaces", "variables", "volumes", "csi" }) do
        tables.extend(seeds, blocks_in("docs/" .. page .. ".md"))
      end
      return seeds
    end,
    run = function(text)
      local accepted
      for _, kind in ipairs({ "namespace", "node_pool", "variable", "volume" }) do
        local value, problem = require("hcl.kinds").parse(kind, text, "a.hcl")
        accepted = check.result(value, problem) or accepted
      end
      return accepted
    end,
  },
}
