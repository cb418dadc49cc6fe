--- The manual's links lead somewhere, and each command that it shows is one that drover takes.
local catalog = require("cmd.lib.catalog")
local flags = require("cmd.lib.flags")
local fs = require("core.fs")
local manual = require("tests.lib.manual")
local tables = require("util.tables")
local test = require("tests.lib.test")

local PAGES = manual.pages()

--- Commands that docs/sdk.md shows how to add.
local USERS_OWN = tables.set({ "owners", "job usage" })

local function anchors(page)
  local found = {}
  for title in ("\n" .. page):gmatch("\n#+ ([^\n]+)") do
    local anchor = title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")
    local again = 0
    while found[anchor .. (again > 0 and "-" .. again or "")] do
      again = again + 1
    end
    found[anchor .. (again > 0 and "-" .. again or "")] = true
  end
  return found
end

test.case("each link leads to a file and a heading, and each page is linked to", function()
  local broken, linked = {}, { ["README.md"] = true }
  for path, page in tables.sorted(PAGES) do
    for target in page:gsub("```.-```", ""):gsub("`[^`\n]*`", ""):gmatch("%]%(([^)%s]+)%)") do
      local file, anchor = target:match("^([^#]*)#?(.*)")
      file = file == "" and path or (path:match("^docs/") or "") .. file
      linked[file] = linked[file] or file ~= path
      if
        not target:find("^https?:")
        and not (fs.stat(file) and (anchor == "" or anchors(PAGES[file] or "")[anchor]))
      then
        broken[#broken + 1] = path .. ": " .. target
      end
    end
  end
  test.equal(table.concat(broken, "\n"), "")
  test.equal(
    tables.filter(tables.keys(PAGES), function(path)
      return not linked[path]
    end),
    {}
  )
end)

--- What is wrong with a command line, as far as its name and flags go.
local function fault(line)
  local words = {}
  for word in line:gsub("%b''", "X"):gsub('%b""', "X"):gsub("%$%b()", "X"):match("^[^#|&;>)`]*"):gmatch("%S+") do
    words[#words + 1] = word
  end
  local name, command, rest = catalog.find(words)
  if not command then
    return rest[1] and rest[1]:find("^%l") and "no such command" or nil
  end
  local known = flags.by_name(command)
  for _, word in ipairs(name == "lua" and {} or rest) do
    local flag = word:match("^%-(%a[%w-]*)")
    if flag and flag ~= "help" and not known[flag] then
      return "no flag -" .. flag
    elseif not flag and (command.usage or ""):find("<command>") then
      return nil -- the rest may be another program's
    end
  end
end

--- What follows "drover " in a page's shell blocks, indented blocks and spans of code.
local function commands_in(page)
  local found, prose = {}, page:gsub("```.-```", "")
  local code = "\n" .. table.concat(manual.blocks(page, "sh"))
  for _, pattern in ipairs({ "\n    +([^\n]+)", "`([^`\n]+)`" }) do
    for line in prose:gmatch(pattern) do
      code = code .. line .. "\n"
    end
  end
  for line in code:gsub("\nbuild/", "\n"):gmatch("[\n(] *drover ([^\n]*)") do
    found[#found + 1] = line
  end
  return found
end

test.case("each command that it shows exists, with those flags", function()
  local wrong, count = {}, 0
  for path, page in tables.sorted(PAGES) do
    for _, line in ipairs(commands_in(page)) do
      local problem = not USERS_OWN[line] and fault(line)
      count, wrong[#wrong + 1] =
        count + 1, problem and ("%s: drover %s: %s"):format(path, line, problem) or nil
    end
  end
  test.equal(table.concat(wrong, "\n"), "")
  assert(count > 150, count)
  test.equal({ fault("job run -gone x"), fault("job gone") }, { "no flag -gone", "no such command" })
end)

return test.run()
