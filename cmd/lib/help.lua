--- Help pages, made from what the commands declare.
local catalog = require("cmd.lib.catalog")
local flags = require("cmd.lib.flags")
local format = require("cmd.lib.format")
local strings = require("util.strings")
local tables = require("util.tables")

local help = {}

local WIDTH = 80

--- Fills each paragraph. One whose first line is indented is an example, and keeps its lines.
---@param text string
---@param margin string
---@return string
local function fill(text, margin)
  local paragraphs = {}
  for paragraph in (strings.trim_end(text) .. "\n\n"):gmatch("(.-)\n\n+") do
    local lines = {}
    for word in paragraph:gmatch(paragraph:find("^ ") and ".+" or "%S+") do
      if lines[1] and #margin + #lines[#lines] + 1 + #word <= WIDTH then
        lines[#lines] = lines[#lines] .. " " .. word
      else
        lines[#lines + 1] = word
      end
    end
    paragraphs[#paragraphs + 1] = format.indent(table.concat(lines, "\n"), margin)
  end
  return table.concat(paragraphs, "\n\n")
end

---@param parts string[]
---@param title string
---@param list cmd.Flag[]
local function add_flags(parts, title, list)
  list = tables.filter(list, function(flag)
    return not flag.refused
  end)
  table.sort(list, function(a, b)
    return a[1] < b[1]
  end)
  parts[#parts + 1] = list[1] and title
  for _, flag in ipairs(list) do
    local value = flag[2] == "bool" and "" or ("=<%s>"):format(flag.value or "value")
    parts[#parts + 1] = ("  -%s%s\n%s"):format(flag[1], value, fill(flag[3], "    "))
  end
end

---@param name string
---@param command cmd.Command
---@return string
function help.command(name, command)
  local has_options = command.flags or not command.offline
  local heading = ("Usage: drover %s%s %s"):format(
    name,
    has_options and " [options]" or "",
    command.usage or ""
  )
  heading = heading:gsub(" $", "")
  for alias, target in tables.sorted(catalog.aliases) do
    heading = target == name and ("%s\nAlias: drover %s"):format(heading, alias) or heading
  end
  local parts = { heading, fill(command.help or command.summary .. ".", "  ") }
  add_flags(parts, "Options:", flags.of(command))
  add_flags(parts, "General Options:", command.offline and {} or flags.general)
  return table.concat(parts, "\n\n")
end

---@param group string "" for the top level
---@return string
function help.group(group)
  local rows = {}
  for word, summary in tables.sorted(catalog.members(group)) do
    rows[#rows + 1] = { word, summary }
  end
  return ("Usage: drover %s<command> [options] [args]\n\n  %s. Give -help to a command to learn more.\n\nCommands:\n%s"):format(
    group == "" and "" or group .. " ",
    catalog.group(group) or "Run workloads on a cluster of machines",
    format.indent(format.columns(rows), "    ")
  )
end

---@param group string
---@param word string
---@return string
function help.unknown(group, word)
  if word:find("^%-%-?autocomplete%-") then
    return word .. " cannot be used: drover changes no file of your shell. See 'drover completion -help'"
  end
  local name = group == "" and "drover" or "drover " .. group
  local suggestion = require("hcl.diagnostic").suggest(word, catalog.members(group))
  return ("'%s' has no command \"%s\".%s\nFor a list try '%s -help'"):format(name, word, suggestion, name)
end

return help
