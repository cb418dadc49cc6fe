local files = require("util.files")
local format = require("hcl.format")
local fs = require("core.fs")
local process = require("process")
local test = require("tests.lib.test")

local DROVER = fs.realpath("/proc/self/exe")
local UNTIDY, TIDY = files.read("tests/hcl/untidy.hcl"), files.read("tests/hcl/tidy.hcl")

--- Runs `fmt` among some files, and returns all that it did.
local function run(program, contents, words)
  local directory = test.directory()
  assert(fs.mkdir(directory .. "/sub"))
  for name, text in pairs(contents) do
    assert(fs.write(directory .. "/" .. name, text))
  end
  local script = 'cd "$1" && exec "$0" fmt ' .. words
  local result = assert(process.run({ "sh", "-c", script, program, directory }))
  local changed = {}
  for name, text in pairs(contents) do
    local now = files.read(directory .. "/" .. name)
    changed[name] = now ~= text and now or nil
  end
  return { code = result.code, stdout = result.stdout, complained = result.stderr ~= "", changed = changed }
end

local TREE = {
  ["a.hcl"] = UNTIDY,
  ["b.nomad"] = TIDY,
  ["c.txt"] = UNTIDY,
  ["sub/d.hcl"] = UNTIDY,
  ["sub/e.hcl"] = "a = {",
}

local RUNS = {
  [""] = { 0, "a.hcl\n", { ["a.hcl"] = TIDY } },
  ["-recursive"] = { 1, "a.hcl\nsub/d.hcl\n", { ["a.hcl"] = TIDY, ["sub/d.hcl"] = TIDY }, true },
  ["-check"] = { 1, "a.hcl\n", {} },
  ["-check b.nomad"] = { 0, "", {} },
  ["-list=false"] = { 0, "", { ["a.hcl"] = TIDY } },
  ["-write=false ./sub/"] = { 1, "sub/d.hcl\n", {}, true },
  ["-list=false -write=false"] = { 0, TIDY .. TIDY, {} },
  ["- <c.txt"] = { 0, TIDY, {} },
  ["-check - <c.txt"] = { 1, TIDY, {} },
  ["c.txt missing.hcl a.hcl"] = { 1, "a.hcl\n", { ["a.hcl"] = TIDY }, true },
}

local function check_runs(program)
  for words, want in pairs(RUNS) do
    test.equal(
      run(program, TREE, words),
      { code = want[1], stdout = want[2], changed = want[3], complained = want[4] or false },
      "fmt " .. words
    )
  end
end

test.case("flags, output and exit codes", function()
  check_runs(DROVER)
end)

test.case("Nomad does the same", function()
  check_runs(test.need("nomad"))
end)

test.case("line endings stay, and a byte order mark goes", function()
  test.equal(format("\u{FEFF}" .. UNTIDY:gsub("\n", "\r\n"), "a.hcl"), (TIDY:gsub("\n", "\r\n")))
  test.equal(format("a=1", "a.hcl"), "a = 1")
  test.equal(format("", "a.hcl"), "")
end)

test.case("real files come out as from Nomad", function()
  local nomad, corpus, contents = test.need("nomad"), test.need("shared") .. "/corpus/", {}
  for _, folder in ipairs({ "jobs/", "agent/" }) do
    for _, name in ipairs(fs.list(corpus .. folder)) do
      contents[name] = name:find("%.hcl$") and files.read(corpus .. folder .. name):gsub(" *= *", "=") or nil
    end
  end
  local got = run(DROVER, contents, "")
  assert(next(got.changed))
  test.equal(got, run(nomad, contents, ""))
end)

return test.run()
