--- docs/compatibility.md names exactly what Nomad's manual has and drover lacks.
local catalog = require("cmd.lib.catalog")
local files = require("util.files")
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

return test.run()
