local files = require("util.files")
local format = require("cmd.lib.format")
local tables = require("util.tables")

--- One call of a hook is over too soon to be sampled.
local REPEAT_FOR = require("util.duration").SECOND // 2

---@param cli cmd.Session
---@param path string
---@return table<string, function>
local function cases_in(cli, path)
  local chunk = cli:must("Error reading the cases", loadfile(path, "t"))
  local ok, cases = pcall(chunk)
  if not ok or type(cases) ~= "table" or not next(cases) then
    cli:fail("Error in %s: %s", path, not ok and cases or "it must return a table of functions, by name")
  end
  for name, case in pairs(cases) do
    if type(name) ~= "string" or type(case) ~= "function" then
      cli:fail("Error in %s: the case %s must be a function, under a name", path, name)
    end
  end
  return cases
end

---@param cases function[]
---@param tester scripting.Tester
---@param path string of the script, which is its name in a case
---@return string
local function profile(cases, tester, path)
  local view, counts = require("cmd.lib.views.profile"), {}
  local sampling <close> = assert(require("core.sampler").start())
  tester.repeat_for = REPEAT_FOR
  for _, case in ipairs(cases) do
    case(tester)
    view.add(counts, sampling:take(), path)
  end
  return view.tables(counts, view.ROWS)
end

---@type cmd.Command
return {
  summary = "Try a script on fixtures, with no cluster",
  usage = "<path> [<cases>]",
  help = [[
Checks a script, and runs its cases in the sandbox that the servers use. The cases of owner.lua are in
owner_test.lua, unless another file is named. That file is an ordinary Lua program, with your own rights.
docs/scripting.md shows how to write one.]],
  offline = true,
  flags = {
    { "run", "string", "Run only the cases whose names have this text.", value = "text" },
    {
      "profile",
      "bool",
      "If they pass, repeat each call of a hook, and show where the script spends its time.",
    },
  },
  run = function(options, args, cli)
    local source = require("cmd.lib.input").read(cli, args[1])
    local declared = cli:must("Error in the script", require("scripting.manifest").read(source, args[1]))
    local path = args[2] or args[1]:gsub("%.lua$", "") .. "_test.lua"
    if not args[2] and not require("core.fs").stat(path) then
      return cli:say('Script "%s" is well formed. It has no cases, since there is no %s', declared.name, path)
    end
    local directory = path:find("/") and files.directory_of(path) or "."
    local fields = { source = source, path = args[1], declared = declared, directory = directory }
    local tester, passed, failed = require("scripting.tester").new(fields), {}, 0
    for name, case in tables.sorted(cases_in(cli, path)) do
      if name:find(options.run or "", 1, true) then
        local ok, problem = pcall(case, tester)
        cli:say("%s %s", ok and format.paint("green", "ok  ") or format.paint("red", "FAIL"), name)
        if not ok then
          cli:say(format.indent(tostring(problem), "     "))
        end
        passed[#passed + 1], failed = ok and case or nil, failed + (ok and 0 or 1)
      end
    end
    cli:say("%d passed, %d failed", #passed, failed)
    if failed > 0 or #passed == 0 then
      return 1
    elseif options.profile then
      cli:say("\n%s", profile(passed, tester, args[1]))
    end
  end,
}
