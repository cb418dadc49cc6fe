--- What targets demand of a parser. A broken demand is a Lua error, like any other finding.
local test = require("tests.lib.test")

local check = {}

--- Passes on a result. If there is none, there must be a message, and not one of Lua's own that was caught.
function check.result(value, problem)
  if value == nil then
    assert(type(problem) == "string" and problem ~= "", "it is refused with no reason")
    check.message(problem)
  end
  return value
end

function check.message(text)
  local leak = text and text:match("%f[%w_/][%w_/]+%.lua:%d+: [^\n]*")
  if leak then
    error("its refusal shows " .. leak, 0)
  end
end

function check.same(got, want, what)
  local difference = test.difference(got, want, what)
  if difference then
    error(("%s changes on a round trip\n%s"):format(what, difference), 0)
  end
end

--- The parts of an input that stands for several things.
function check.parts(input, separator)
  local parts = {}
  for part in (input .. separator):gmatch("(.-)" .. separator) do
    parts[#parts + 1] = part
  end
  return parts
end

return check
