--- docs/compatibility.md names exactly what Nomad's manual has and drover lacks.
local catalog = require("cmd.lib.catalog")
local files = require("util.files")
local flags = require("cmd.lib.flags")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function offered()
  local all = tables.merge(catalog.all(), catalog.groups, catalog.aliases)
  for _, method in pairs(require("api").all()) do
    for _, route in ipairs(method.routes) do
      all[route.verb:gsub("POST", "PUT") .. " " .. route.path:gsub("%b{}", "*"):gsub("/$", "")] = true
    end
  end
  return all
end

local function exceptions()
  local found, page = {}, assert(files.read("docs/compatibility.md"))
  for names, why in page:match("\n| Routes |.-\n\n"):gmatch("\n|([^|\n]*|[^|\n]*)|([^|\n]*)|") do
    for name in names:gmatch("`(.-)`") do
      found[name] = assert(why:find("%a"), name .. " has no reason")
    end
  end
  return found
end

test.case("each route and command is there, or is an exception with a reason", function()
  local have, excused, wrong, count = offered(), exceptions(), {}, 0
  local unused = tables.merge(excused)
  for line in assert(files.read("tests/surface.txt")):gmatch("\n([^\n]+)") do
    local subject, excuse = line:gsub("^%u+ ", ""), nil
    for name in pairs(excused) do
      excuse = subject:sub(1, #name) == name and name or excuse
    end
    count, unused[excuse or ""] = count + 1, nil
    wrong[#wrong + 1] = not have[line] == not excuse and line or nil
  end
  test.equal(wrong, {}, "missing, or there and excused")
  test.equal(tables.keys(unused), {}, "exceptions for nothing")
  assert(count > 400, count)
end)

test.case("each flag is there, and the page names exactly those that are refused", function()
  local commands, missing, count = catalog.all(), {}, 0
  for name, listed in assert(files.read("tests/surface_flags.txt")):gmatch("\n([^\n]-)( %-[^\n]*)") do
    local known = flags.by_name(commands[name])
    for flag in listed:gmatch(" %-(%S+)") do
      count, missing[#missing + 1] = count + 1, not known[flag] and name .. " -" .. flag or nil
    end
  end
  test.equal(missing, {})
  assert(count > 500, count)

  local section = assert(files.read("docs/compatibility.md")):match("\n| Commands | Flags |.-\n\n")
  local unused = {}
  for flag in section:gmatch("`%-(.-)`") do
    unused[flag] = true
  end
  for name, command in pairs(commands) do
    local rows = ""
    for row in section:gmatch("[^\n]+") do
      rows = rows .. (row:find("`" .. name .. "`", 1, true) and row or "")
    end
    for flag, declared in pairs(flags.by_name(command)) do
      if declared.refused then
        local entry = rows:find("`-" .. flag .. "`", 1, true) and flag or flag:match("^%w+%-") or flag
        unused[entry] = nil
        test.contains(rows, "`-" .. entry .. "`")
      end
    end
  end
  test.equal(tables.keys(unused), {}, "named, and not refused")
end)

return test.run()
