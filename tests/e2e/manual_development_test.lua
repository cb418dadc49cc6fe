--- The commands of the manual's pages about working on drover. Those that take long are run small.
local Reader = require("tests.lib.reader")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local test = require("tests.lib.test")

local BUILD = files.directory_of(cluster.DROVER)

--- Makes the reader's directory a clone that has been built. Its tests/ is a copy, which commands may write to.
local function clone(page)
  local here = assert(fs.realpath("."))
  page:shell(("cp -r '%s/tests' . && ln -s '%s/tests' build/tests"):format(here, BUILD))
  for _, name in ipairs(assert(fs.list("."))) do
    if not fs.stat(page.directory .. "/" .. name) and not name:find("^build") then
      assert(fs.symlink(here .. "/" .. name, page.directory .. "/" .. name))
    end
  end
  return page
end

test.case("the simulator runs many seeds, and shows one", function()
  local page = clone(Reader.open("docs/raft.md", "The simulator"))
  test.contains(page:run("raft_sim", { ["10000"] = "20" }), "20 seeds: ")
  test.contains(page:run("raft_sim"), "all is healed")
end)

test.case("the fuzzer runs every target, some of them, and one input", function()
  local page = clone(Reader.open("docs/development.md", "Fuzzing"))
  -- The script's own build would take minutes, so it finds the fuzzer that is built already.
  page:write("build/cmake", "#!/bin/sh\n")
  page:shell("ln -s build build-asan")
  page:write("input", '{"a": [1]}')
  test.contains(page:run("tests/fuzz/run", { run = "run --seconds=0.001 --seed=1" }), "\nyamux ")
  assert(page:run("--seconds", { ["600"] = "0.1 --seed=1" }):find("^json [^\n]*\ntemplate [^\n]*\n$"))
  test.contains(page:run("--replay", { FILE = "input" }), " 1 inputs ")
end, 600)

test.case("a release records its fixtures", function()
  local page = clone(Reader.open("docs/development.md", "Releases"))
  test.contains(page:run("formats_test", { NAME = "next" }), "ok 1 - records")
  test.contains(page:shell("tar -tzf tests/formats/next.tar.gz"), "state.snap")
  test.contains(page:run("interface_test", { NAME = "next" }), "nothing that next.txt lists is gone")
end)

test.case("single benchmarks run", function()
  test.need("root")
  local page = clone(Reader.open("docs/benchmarks.md", "Benchmarks"))
  if page:shell(("stat -f -c %%T '%s'"):format(BUILD)) == "tmpfs\n" then
    test.skip("the benchmarks need a disk")
  end
  page.env.DROVER_BIN, page.env.BENCH_DIR, page.env.MEMORY_MAX = cluster.DROVER, BUILD, "none"
  test.contains(page:run("start", { ["sudo "] = "" }), "Start: one task")
  local said = page:run("place", { ["sudo "] = "", ["--scale 10"] = "--scale 0.02 --only drover" })
  test.contains(said, "Place: placements")
  said = page:run("soak", { ["sudo "] = "", soak = "--scale 0.02 --seconds 1 soak" })
  test.contains(said, "Soak: writes")
end, 600)

return test.run()
