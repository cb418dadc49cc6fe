--- Runs the simulator, which `cmake --build build --target c_tests` builds. SEEDS sets how many.
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local test = require("tests.lib.test")

local SIMULATOR = assert(fs.realpath("/proc/self/exe")):match("^(.*)/") .. "/tests/sim/raft_sim"

local function simulate(program, ...)
  return assert(process.run({ program, ... }))
end

test.case("Raft is safe in every storm, and converges after it", function()
  local result = simulate(SIMULATOR, "1", os.getenv("SEEDS") or "3000")
  assert(result.code == 0, result.stdout .. result.stderr .. "replay it with: " .. SIMULATOR .. " SEED")
  assert(not result.stdout:find(" 0 "), "something was never tried: " .. result.stdout)
end, 900)

test.case("a seed replays exactly", function()
  local first = simulate(SIMULATOR, "7").stdout
  test.contains(first, "all is healed")
  assert(first == simulate(SIMULATOR, "7").stdout)
end)

for bug in assert(files.read("tests/sim/CMakeLists.txt")):gmatch("\nplant%(([%w_]+)") do
  test.case("the planted bug " .. bug .. " is found", function()
    if test.sanitized() then
      test.skip("it checks the simulator, which the ordinary build does sooner")
    end
    test.contains(simulate(SIMULATOR .. "_" .. bug, "1", "10000").stdout, " fails in round ")
  end, 600)
end

return test.run()
