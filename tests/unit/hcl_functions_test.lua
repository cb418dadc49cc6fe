local files = require("util.files")
local hcl = require("hcl")
local json = require("json")
local process = require("process")
local test = require("tests.lib.test")

local DIRECTORY = "tests/hcl/files"

local recorded = {}
for line in io.lines("tests/hcl/expressions.txt") do
  local expression, result = line:match("^([^#].*)  =>  (.*)$")
  recorded[#recorded + 1] = expression and { expression = expression, result = result }
end

local function evaluate(text)
  return hcl.evaluate(text, { directory = DIRECTORY })
end

test.case("expressions give what Nomad gave", function()
  assert(#recorded > 200)
  for _, case in ipairs(recorded) do
    local got, problem = evaluate("jsonencode(" .. case.expression .. ")")
    test.equal(got or case.result == "error" and "error" or problem, case.result, case.expression)
  end
end)

test.case("Nomad still gives what was recorded", function()
  local nomad, lines = test.need("nomad"), {}
  for position, case in ipairs(recorded) do
    local form = case.result == "error" and 'k%d = can(jsonencode(%s)) ? "" : "error"'
      or "k%d = jsonencode(%s)"
    lines[position] = form:format(position, case.expression)
  end
  local directory = test.directory()
  assert(process.run({ "cp", "-r", DIRECTORY .. "/.", directory }))
  assert(
    files.replace(directory .. "/j.hcl", 'job "j" {\nmeta {\n' .. table.concat(lines, "\n") .. "\n}\n}\n")
  )
  local result = assert(process.run({ "env", "-C", directory, nomad, "job", "run", "-output", "j.hcl" }))
  test.equal(result.code, 0, result.stderr)
  local meta = json.decode(result.stdout).Job.Meta
  for position, case in ipairs(recorded) do
    test.equal(meta["k" .. position], case.result, case.expression)
  end
end)

test.case("every function is defined, and has a case", function()
  local text = files.read("tests/hcl/expressions.txt") .. files.read("tests/unit/hcl_functions_test.lua")
  for name, family in pairs(require("hcl.functions").family) do
    assert(require("hcl.functions." .. family)[name].run, name)
    assert(text:find("%f[%w_]" .. name .. "%("), name)
  end
end)

test.case("functions whose results depend on the machine", function()
  test.equal(evaluate('abspath("a/../b")'), require("core.fs").cwd() .. "/b")
  test.equal(evaluate('pathexpand("~/a")'), os.getenv("HOME"):gsub("/$", "") .. "/a")
  assert(evaluate("uuidv4()") ~= evaluate("uuidv4()"))
  assert(evaluate('bcrypt("a", 4)') ~= evaluate('bcrypt("a", 4)'))
end)

test.case("two calls that Nomad refuses work", function()
  test.equal(evaluate("reverse([1, 2])"), { 2, 1 })
  test.equal(evaluate('cidrsubnets("0.0.0.0/0", 1, 1)'), { "0.0.0.0/1", "128.0.0.0/1" })
end)

test.case("without a directory, nothing on the machine can be seen", function()
  for _, call in ipairs({
    'file("README.md")',
    'filebase64("README.md")',
    'fileexists("README.md")',
    'fileset(".", "*")',
    'abspath(".")',
    'pathexpand("~")',
  }) do
    test.fails("filesystem functions are disabled", hcl.evaluate(call))
  end
end)

test.case("a wrong call is named, with its place", function()
  test.fails(
    'expression:1:1: Call to unknown function: there is no "uper". Did you mean "upper"?',
    evaluate('uper("a")')
  )
  test.fails("1:7: Invalid function argument for upper: a string is required", evaluate("upper([])"))
  test.fails("upper takes 1, not 0", evaluate("upper()"))
  test.fails("use strlen", evaluate('length("a")'))
end)

return test.run()
