--- The manual's links lead somewhere, each command that it shows is one that drover takes, and tests run its blocks.
local catalog = require("cmd.lib.catalog")
local files = require("util.files")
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

--- What follows "drover " in a page's shell blocks and spans of code.
local function commands_in(page)
  local found, code = {}, "\n"
  for _, block in ipairs(manual.code(page)) do
    for _, command in ipairs(manual.commands(block)) do
      code = code .. command.text .. "\n"
    end
  end
  for line in page:gsub("```.-```", ""):gmatch("`([^`\n]+)`") do
    code = code .. line .. "\n"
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

--- Each "PAGE#HEADING" that an end-to-end test follows. Such a test fails if it leaves out a command.
local function followed()
  local found = {}
  for _, name in ipairs(assert(fs.list("tests/e2e"))) do
    local source = assert(files.read("tests/e2e/" .. name)):gsub("\n *%-%-[^\n]*", "")
    for _, call in ipairs({ "Reader%.open", "manual%.script" }) do
      for path, heading in source:gmatch(call .. '%(%s*"([^"]+)",%s*"([^"]+)"') do
        found[path .. "#" .. heading] = true
      end
    end
  end
  return found
end

local LANGUAGES = tables.set({ "sh", "console", "hcl", "json", "lua", "python", "text" })
local PROGRAMS = tables.set({ "$", "drover", "nomad", "sudo", "curl", "export", "cmake", "build", "tests" })

--- What in the pages escapes the tests, and which excuses are no longer needed.
local function untested(pages, sections, excused)
  local found, unused = {}, tables.merge(excused)
  for path, page in tables.sorted(pages) do
    for _, block in ipairs(manual.code(page)) do
      local place = path .. "#" .. block.heading
      if
        not LANGUAGES[block.language] or block.language == "text" and PROGRAMS[block.text:match("^[^ /]*")]
      then
        found[#found + 1] = place .. ": fence commands as sh or console, and name any other block's language"
      end
      for _, command in ipairs(manual.commands(block)) do
        unused[command.text] = nil
        if not sections[place] and not excused[command.text] then
          found[#found + 1] = ("%s: no test runs `%s`"):format(place, command.text)
        end
      end
    end
  end
  for command in tables.sorted(unused) do
    found[#found + 1] = ("no page shows `%s`"):format(command)
  end
  return found
end

test.case("a test runs each block of commands, but for those that are excused", function()
  test.equal(table.concat(untested(PAGES, followed(), manual.NOT_RUN), "\n"), "")
end)

test.case("a new block, a disguised one, a stale excuse and an absent placeholder are noticed", function()
  local function problems(text, excused)
    return table.concat(untested({ page = "# Old\n\n" .. text }, { ["page#Old"] = true }, excused or {}))
  end
  test.equal(problems("```sh\n# New\nls\n```\n## New\n```sh\nrm\n```\n", { rm = "why" }), "")
  test.contains(problems("## New\n```sh\nls\n```\n"), "page#New: no test runs `ls`")
  test.contains(problems("## New\n```console\n$ ls\nfile\n```\n"), "no test runs `ls`")
  for _, text in ipairs({ "    ls\n", "```\nls\n```\n", "```bash\nls\n```\n", "```text\n$ ls\n```\n" }) do
    test.contains(problems(text), "fence commands")
  end
  test.contains(problems("", { rm = "why" }), "no page shows `rm`")
  test.equal(manual.fill("A.B A", { A = "B%1", [".B"] = "A" }), "B%1A B%1")
  test.raises('"ID" is not in', manual.fill, "drover job status", { ID = "x" })
end)

return test.run()
