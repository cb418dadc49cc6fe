--- The pages of the manual, and the code that they show.
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")

local manual = {}

local INSTALLS = "It installs packages on the machine."
local BUILDS = "A build takes minutes, and tests/run has just made one."
local BENCHMARKS = "Every workload takes many minutes; bench_test.lua runs them small."

--- The only commands that no test runs, and why.
manual.NOT_RUN = {
  ["tests/install build"] = INSTALLS,
  ["tests/install build example"] = INSTALLS,
  ["cmake -S . -B build && cmake --build build"] = BUILDS,
  ['cmake -S . -B build && cmake --build build -j "$(nproc)"'] = BUILDS,
  ['cmake --build build -j "$(nproc)" --target package'] = BUILDS .. " package_test.lua packs that.",
  ["cmake --build build --target c_tests"] = BUILDS,
  ["tests/run"] = "It runs these tests.",
  ["sudo tests/bench/run"] = BENCHMARKS,
  ["sudo tests/bench/run --runs 3 --publish"] = BENCHMARKS,
}

function manual.pages()
  local pages = { ["README.md"] = assert(files.read("README.md")) }
  for _, name in ipairs(assert(fs.list("docs"))) do
    pages["docs/" .. name] = name:find("%.md$") and assert(files.read("docs/" .. name)) or nil
  end
  return pages
end

---@class manual.Block
---@field heading string the nearest one above it
---@field language string "" if the fence names none, and "indented" if there is no fence
---@field text string

---@return manual.Block[]
function manual.code(page)
  local blocks, heading, previous = {}, "", ""
  local open, margin
  for line in page:gmatch("([^\n]*)\n") do
    local indent, language = line:match("^( *)```(.*)")
    if open and indent then
      open = nil
    elseif open then
      open.text = open.text .. line:sub(margin + 1) .. "\n"
    elseif indent then
      open, margin = { heading = heading, language = language, text = "" }, #indent
      blocks[#blocks + 1] = open
    elseif previous == "" and line:find("^    ") then
      blocks[#blocks + 1] = { heading = heading, language = "indented", text = line .. "\n" }
    else
      heading = line:match("^#+ (.*)") or heading
    end
    previous = line
  end
  return blocks
end

--- The commands of an `sh` block, or those of a `console` block with the output that is `shown` for each.
---@return { text: string, shown: string? }[]
function manual.commands(block)
  local commands, last = {}, nil
  for line in block.text:gmatch("([^\n]*)\n") do
    if block.language == "console" and line:find("^%$ ") then
      commands[#commands + 1] = { text = line:sub(3), shown = "" }
    elseif block.language == "console" then
      assert(last, "a transcript starts with a command").shown = last.shown .. line .. "\n"
    elseif block.language == "sh" and last and last.text:find("[|\\]$") then
      last.text = last.text .. "\n" .. line
    elseif block.language == "sh" and line ~= "" then
      commands[#commands + 1] = { text = (line:gsub("  +# .*", "")) }
    end
    last = commands[#commands]
  end
  return commands
end

--- The blocks under one heading of a page.
function manual.section(path, heading)
  return tables.filter(manual.code(assert(files.read(path))), function(block)
    return block.heading == heading
  end)
end

--- The first block of a language under a heading, such as a file that the page's commands need.
function manual.example(path, heading, language)
  local block = tables.find(manual.section(path, heading), "language", language)
  return assert(block, ("%s has no %s under %s"):format(path, language, heading)).text
end

--- The `sh` blocks under one heading of a page, as a script. `tests.lib.reader` runs commands one by one.
function manual.script(path, heading)
  local parts = { "set -euo pipefail\n" }
  for _, block in ipairs(manual.section(path, heading)) do
    assert(block.language ~= "console", "a script cannot check a transcript")
    parts[#parts + 1] = block.language == "sh" and block.text or nil
  end
  assert(parts[2], "no commands under " .. heading)
  return table.concat(parts)
end

--- Replaces each key of `with` by its value, as plain text and in one pass. Each must be found.
function manual.fill(text, with)
  local places, parts, from = {}, {}, 1
  for old in pairs(with) do
    local at = assert(text:find(old, 1, true), ("%q is not in: %s"):format(old, text))
    repeat
      places[#places + 1], at = { at = at, old = old }, text:find(old, at + #old, true)
    until not at
  end
  table.sort(places, function(a, b)
    return a.at < b.at
  end)
  for _, place in ipairs(places) do
    assert(place.at >= from, "another placeholder overlaps " .. place.old)
    tables.extend(parts, { text:sub(from, place.at - 1), with[place.old] })
    from = place.at + #place.old
  end
  return table.concat(parts) .. text:sub(from)
end

return manual
