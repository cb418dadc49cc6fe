--- Runs targets, one after another. tests/fuzz/run builds the program that this needs, and shows its flags.
local campaign = require("tests.fuzz.campaign")
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")
local test = require("tests.lib.test")
require("tests.fuzz.wires")
require("core.log").configure("off", false, 2)

local targets = require("tests.fuzz.targets")
local planted = require("tests.fuzz.planted")
local found = require("tests.fuzz.found")

local FINDINGS = assert(fs.realpath("/proc/self/exe")):match("^(.*)/") .. "/findings"

local flags, names = { seed = "1" }, {}
for _, word in ipairs(arg) do
  local flag, value = word:match("^%-%-(%a+)=(.+)$")
  if flag == "seconds" or flag == "seed" or flag == "replay" then
    flags[flag] = value
  elseif targets[word] or planted[word] then
    names[#names + 1] = word
  else
    return nil, ("%s is no flag, and none of: %s"):format(word, table.concat(tables.keys(targets), " "))
  end
end

assert(files.make_directories(FINDINGS))
local clean = true
for _, name in ipairs(names[1] and names or tables.keys(targets)) do
  local began, target = os.clock(), targets[name] or planted[name]
  local scratch = target.use_directory and assert(files.temporary_directory("drover-fuzz-"))
  if scratch then
    target.use_directory(scratch)
  end
  local outcome = campaign(target, {
    seed = assert(math.tointeger(tonumber(flags.seed)), "the seed must be a whole number"),
    seconds = flags.seconds and assert(tonumber(flags.seconds), "the seconds must be a number"),
    inputs = flags.replay and { (assert(files.read(flags.replay))) },
    found = found[name],
    stem = FINDINGS .. "/" .. name,
    most_seconds = target.most_seconds,
  })
  if scratch then
    files.remove_tree(scratch)
  end
  print(
    ("%-18s %6.1f s %8d inputs %8d accepted %6d edges, %d findings"):format(
      name,
      os.clock() - began,
      outcome.inputs,
      outcome.accepted,
      outcome.edges,
      #outcome.findings
    )
  )
  for place, path in tables.sorted(outcome.slow) do
    print(("slow at %s, with %s"):format(place, path))
  end
  for _, finding in ipairs(outcome.findings) do
    local trace = finding.problem:gsub("\n\t[^\n]*tests/fuzz/campaign.*", "")
    print(("FOUND %s\n  input %s\n  in %s"):format(trace, test.show(finding.input:sub(1, 300)), finding.path))
    clean = false
  end
  io.stdout:flush()
end
return clean and 0 or 1
