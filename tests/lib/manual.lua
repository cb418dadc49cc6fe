--- The pages of the manual, and the code that they show.
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")

local manual = {}

function manual.pages()
  local pages = { ["README.md"] = assert(files.read("README.md")) }
  for _, name in ipairs(assert(fs.list("docs"))) do
    pages["docs/" .. name] = name:find("%.md$") and assert(files.read("docs/" .. name)) or nil
  end
  return pages
end

--- A page's fenced blocks of one language, in order.
function manual.blocks(page, language)
  local blocks = {}
  for named, code in page:gmatch("```(%w*)\n(.-\n)%s*```") do
    blocks[#blocks + 1] = named == language and code or nil
  end
  return blocks
end

--- The `sh` blocks under one heading of a page, as a script.
function manual.script(path, heading)
  local page = assert(files.read(path))
  local _, from = page:find("\n## " .. heading .. "\n", 1, true)
  local blocks =
    manual.blocks(page:sub(assert(from, "no heading " .. heading), (page:find("\n## ", from))), "sh")
  assert(blocks[1], "no commands under " .. heading)
  return table.concat(tables.extend({ "set -euo pipefail\n" }, blocks))
end

return manual
