--- The short run: every target, on inputs that are the same each time. `cmake --build build --target c_tests` builds
--- the fuzzer, and tests/fuzz/run runs it for long.
local fs = require("core.fs")
local process = require("process")
local test = require("tests.lib.test")

local FUZZER = assert(fs.realpath("/proc/self/exe")):match("^(.*)/") .. "/tests/fuzz/drover_fuzz"

local function fuzz(...)
  local result = assert(process.run({ FUZZER, "lua", "tests/fuzz/main.lua", ... }))
  return result.code, result.stdout .. result.stderr
end

test.case("no input upsets a parser", function()
  local code, output = fuzz()
  assert(code == 0, output)
  test.contains(output, "\nyamux ")
end, 800)

test.case("a seed decides the inputs", function()
  local function counts(seed)
    return select(2, fuzz("--seed=" .. seed, "cron")):match("%d+ inputs +%d+ accepted")
  end
  local first = assert(counts(5))
  test.equal(counts(5), first)
  assert(counts(6) ~= first or counts(7) ~= first)
end)

for _, planted in ipairs({
  { "error", "attempt to get length" },
  { "leak", "its refusal shows" },
  { "task", "task failed: broken" },
  { "loop", "it takes too long" },
  { "memory", "it takes too much memory" },
  { "crash", "it crashes; the input is in" },
}) do
  test.case("the planted " .. planted[1] .. " is found", function()
    local code, output = fuzz("planted_" .. planted[1])
    test.equal(code, 1, output)
    test.contains(output, planted[2])
  end)
end

return test.run()
