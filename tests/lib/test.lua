--- A small test framework that prints TAP.
---
---     local test = require("tests.lib.test")
---     test.case("adds", function() test.equal(1 + 1, 2) end)
---     return test.run()
---
--- Run a file from the project's root: `build/drover lua FILE [WORDS OF A CASE'S NAME...]`.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local sys = require("core.sys")
local tables = require("util.tables")

local test = {}

local cases, cleanups = {}, {}

function test.case(name, body, seconds)
  cases[#cases + 1] = { name = name, body = body, seconds = seconds or 120 }
end

function test.show(value, depth)
  if type(value) == "string" then
    return (("%q"):format(value):gsub("\\\n", "\\n"))
  elseif type(value) ~= "table" or (depth or 0) > 8 then
    return tostring(value)
  end
  local keys, parts = {}, {}
  for key in pairs(value) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return type(a) == type(b) and type(a) ~= "table" and a < b or type(a) < type(b)
  end)
  for position, key in ipairs(keys) do
    local label = key == position and "" or tostring(key) .. " = "
    parts[position] = label .. test.show(value[key], (depth or 0) + 1)
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

--- Names the first place where two values differ, if any. 1 and 1.0 are equal.
function test.difference(got, want, path)
  if type(got) ~= "table" or type(want) ~= "table" then
    return got ~= want and ("%s: got %s, want %s"):format(path, test.show(got), test.show(want)) or nil
  end
  for key in pairs(tables.merge(got, want)) do
    local found = test.difference(got[key], want[key], path .. "." .. tostring(key))
    if found then
      return found
    end
  end
end

function test.equal(got, want, what)
  local found = test.difference(got, want, what or "value")
  if found then
    error(found, 2)
  end
end

function test.contains(text, part)
  if type(text) ~= "string" or not text:find(part, 1, true) then
    error(("%s does not contain %s"):format(test.show(text), test.show(part)), 2)
  end
end

--- Checks the `nil, message` that a call returned: `test.fails("too long", parse(text))`.
function test.fails(part, value, message)
  if value then
    error(("got %s, want a failure with %s"):format(test.show(value), test.show(part)), 2)
  end
  test.contains(tostring(message), part)
end

function test.raises(part, body, ...)
  test.fails(part, pcall(body, ...))
end

--- Polls until `probe` returns something true, and returns that. An error means "not yet".
function test.wait_for(what, probe, seconds)
  local deadline, pause = sys.steady() + (seconds or 30) * duration.SECOND, duration.MILLISECOND
  while true do
    local ok, value = async.try(probe)
    if ok and value then
      return value
    elseif sys.steady() > deadline then
      error(("timed out waiting for %s (last: %s)"):format(what, tostring(value):match("[^\n]*")), 2)
    end
    async.sleep(pause)
    pause = math.min(pause * 2, 100 * duration.MILLISECOND)
  end
end

--- Runs `action(failed)` when the case ends; the last one added runs first.
function test.cleanup(action)
  cleanups[#cleanups + 1] = action
end

--- A new directory that is removed when the case ends.
function test.directory()
  local path = assert(files.temporary_directory("drover-test-"))
  assert(fs.chmod(path, tonumber("755", 8)))
  test.cleanup(function()
    files.remove_tree(path)
  end)
  return path
end

--- Whether this is the build with AddressSanitizer.
function test.sanitized()
  return assert(files.read("/proc/self/maps")):find("libasan") ~= nil
end

local SKIP = "\1skip: "

--- Skips the case for a reason that holds in CI too, such as a known difference from Nomad.
function test.skip(reason)
  error(SKIP .. reason .. "\n", 0)
end

local function peer(name, version)
  return function()
    local cache = os.getenv("XDG_CACHE_HOME") or (os.getenv("HOME") or "") .. "/.cache"
    local peers, variable = os.getenv("PEERS_DIR") or cache .. "/drover-peers", name:upper() .. "_BIN"
    return fs.realpath(os.getenv(variable) or ("%s/%s-%s/bin/%s"):format(peers, name, version, name)),
      ("needs %s %s (set %s)"):format(name:gsub("^%l", string.upper), version, variable)
  end
end

local NEEDS = {
  root = function()
    -- An ordinary user is root in the namespaces of a test, but the only user there.
    local alone = (files.read("/proc/self/uid_map") or ""):find("^%s*0%s+%d+%s+1\n$")
    return sys.uid() == 0 and not alone, "needs root"
  end,
  shared = function()
    return fs.realpath("../shared"), "needs ../shared"
  end,
  chromium = function()
    local shell <close> = assert(io.popen('command -v "${CHROMIUM_BIN:-chromium}"'))
    return shell:read("l"), "needs Chromium (set CHROMIUM_BIN)"
  end,
  nomad = peer("nomad", "1.11.3"),
  consul = peer("consul", "1.7.3"),
  vault = peer("vault", "1.21.4"),
}

--- Skips the case, or fails it in CI, without "root", "shared", "chromium", "nomad", "consul" or "vault". Returns the path, if any.
function test.need(what)
  local found, reason = NEEDS[what]()
  if not found and os.getenv("CI") then
    error(reason, 0)
  end
  return found or test.skip(reason)
end

--- Runs what `cleanup` was given, as the end of a case does. Returns the first failure.
function test.clean_up(failed)
  local problem
  while #cleanups > 0 do
    local cleaned, failure = async.try(table.remove(cleanups), failed or problem)
    problem = problem or not cleaned and failure
  end
  return problem
end

local function run_case(case)
  local ok, in_time = async.try(async.timeout, case.seconds * duration.SECOND, case.body)
  local problem = not ok and in_time or not in_time and ("not finished after %d s"):format(case.seconds)
  local skipped = problem and problem:match(SKIP .. "([^\n]*)")
  local failure = test.clean_up(problem and not skipped)
  problem = problem or failure
  return not skipped and problem, skipped
end

function test.run()
  local wanted, failed, number = table.concat(arg, " "), 0, 0
  for _, case in ipairs(cases) do
    if case.name:find(wanted, 1, true) then
      number = number + 1
      local problem, skipped = run_case(case)
      print(
        ("%s %d - %s"):format(problem and "not ok" or "ok", number, case.name)
          .. (skipped and " # SKIP " .. skipped or "")
      )
      if problem then
        failed = failed + 1
        print("# " .. problem:gsub("\n\t%[C%]: in function .xpcall.\n\tlua/async.*", ""):gsub("\n", "\n# "))
      end
      io.stdout:flush()
    end
  end
  print("1.." .. number)
  return (failed > 0 or number == 0) and 1 or 0
end

return test
