--- Go's templates with the functions that ask nothing of the cluster, and the other text that a client expands.
local check = require("tests.fuzz.check")
local json = require("json")
local samples = require("tests.fuzz.samples")
local tables = require("util.tables")
local template = require("template")

--- These are slow on purpose.
local COSTLY = { "^gen", "^bcrypt$", "^htpasswd$", "^derivePassword$" }

local functions = tables.merge(require("template.helpers"), (require("template.spew")))
functions.new_scratch = nil
for name, call in pairs(require("template.sprig")) do
  functions["sprig_" .. name] = call
  for _, pattern in ipairs(COSTLY) do
    functions["sprig_" .. name] = not name:find(pattern) and functions["sprig_" .. name] or nil
  end
end
local NAMES = tables.keys(tables.merge(functions, (require("template.builtins"))))

-- stylua: ignore
local OPERANDS = {
  "0", "1", "-1", "3", "2.5", "1e300", "9223372036854775807", "-9223372036854775808", "4000000000", '""', '"a"', '"é b,c"', '"\\xff"',
  '"%5d %[2]s %*v"', '"(a*)"', '"1.2.3-rc1"', '"^1.x || >2"', '"2006-01-02"', '"1h"', '"[1]"', '"a: [b]"', '"http://a/b?c"', "true",
  "nil", ".", ".List", ".Map", ".None", ".Empty", "sprig_now",
}

local function call(random, depth)
  local words = { random:pick(NAMES) }
  for position = 2, random:number(4) do
    words[position] = random:one_in(depth * 6) and "(" .. call(random, depth + 1) .. ")"
      or random:pick(OPERANDS)
  end
  return table.concat(words, " ")
end

local function render(source)
  local steps = 0
  local parsed = check.result(template.parse(source, {
    functions = functions,
    step = function()
      steps = steps + 1
      return steps > 2000 and "it takes too many steps" or nil
    end,
  }))
  local data = json.decode('{"List": ["a", 1, null, [2]], "Map": {"a": {"b": 1.5}, "c": ""}, "Empty": []}')
  return parsed and check.result(template.render(parsed, data))
end

local MACHINE = {
  { name = "lo", bytes = "\127\0\0\1", bits = 8, default = false },
  { name = "eth0", bytes = "\10\0\0\5", bits = 24, default = true },
  { name = "eth0", bytes = "\xfd" .. ("\0"):rep(14) .. "\1", bits = 64, default = true },
}

return {
  template = {
    rounds = 2000,
    seeds = function()
      local seeds = samples.matches("tests/templates.txt", "\n({{[^\n]*)")
      return tables.extend(seeds, samples.matches("tests/unit/template_test.lua", "{ %[%[([^\n]-)%]%], "))
    end,
    invent = function(random)
      return "{{ " .. call(random, 1) .. " }}"
    end,
    run = render,
  },

  --- libyaml parses it; the values that are built from its events, and their writers, are ours.
  yaml = {
    rounds = 700,
    seeds = function()
      return {
        "a: &x [1, 2.5, 0x1F, ~, yes, '', 2001-12-14]\nb: *x\nc:\n  <<: {d: !!str 1}\n  e: |\n    f\n",
        '- {"a b": !!binary YQ==}\n- [[], {}]\n- .inf\n- ? k\n  : "\\u00e9"\n',
      }
    end,
    run = function(text)
      local quoted = json.encode(text)
      check.result(require("hcl").evaluate(("yamlencode(yamldecode(%s))"):format(quoted)))
      render(("{{ parseYAML %s | toTOML }}"):format(quoted))
      return render(("{{ parseYAML %s | toYAML }}"):format(quoted))
    end,
  },

  address_template = {
    rounds = 500,
    seeds = function()
      return tables.extend(
        samples.matches("tests/unit/config_test.lua", "{{.-}}"),
        samples.matches("docs/configuration.md", "{{.-}}")
      )
    end,
    run = function(text)
      return check.result(require("config.sockaddr").expand(text, MACHINE))
    end,
  },

  env_file = {
    rounds = 1000,
    seeds = function()
      return { 'A=1\n# note\nexport B="two\\n\\u00e9\\"" # why\nC=\'x y\'z\r\nD=\n' }
    end,
    run = function(text)
      return check.result(require("client.templates.env_file")(text))
    end,
  },

  interpolation = {
    rounds = 700,
    seeds = function()
      return { "${A}-${node.class} $${B}", '${upper(env["A"])} %{ if A == "1" }${attr.cpu.arch}%{ endif }' }
    end,
    run = function(text)
      local expand = require("client.interpolate").with(
        { A = "1" },
        { ["node.class"] = "c", ["attr.cpu.arch"] = "x" }
      )
      local value, problem = expand(text)
      check.message(problem)
      return value
    end,
  },
}
