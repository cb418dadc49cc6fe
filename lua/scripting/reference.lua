--- Writes docs/script-reference.md from the declaration of the script API.
local api = require("scripting.declaration")
local duration = require("util.duration")
local tables = require("util.tables")

local INTRODUCTION = [[
# Script reference

Version %d of the API of [cluster scripts](scripting.md). This page is written from `lua/scripting/declaration.lua`.
Types are in LuaLS's notation. `drover.Job`, `drover.Deployment` and the like are the records of the
[HTTP API](api.md); an empty list or map in one is `nil`. Times and durations are integer nanoseconds.
]]

---@param fields scripting.Field[]
---@return string
local function table_of(fields)
  local lines = { "| Name | Type | |", "|---|---|---|" }
  for _, field in ipairs(fields) do
    local type = field[2]:gsub("self: [%w.]+,? ?", ""):gsub("|", "\\|")
    local name = field[2]:find("^fun%(self") and ":" .. field[1] or field[1]
    lines[#lines + 1] = ("| `%s` | `%s` | %s |"):format(name, type, field[3])
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param words string
---@return string
local function listed(words)
  return (words:gsub("%S+", "`%0`,"):gsub(",$", ""))
end

---@param hook scripting.Hook
---@return string
local function section_of(hook)
  local subject = hook.subject
  local waits = hook.patience
    and ("%s in all; its cluster calls may %s"):format(
      duration.format(hook.patience),
      hook.acts and "write" or "only read"
    )
  return table.concat({
    ("### `%s(%s, ctx)`\n\n%s\n\n| | |\n|---|---|"):format(hook.name, subject[1], hook.doc),
    ("| `%s` | `%s`. %s |"):format(subject[1], subject[2], subject[3]),
    ("| Returns | %s |"):format(hook.returns and "`" .. hook.returns .. "`" or "Nothing"),
    ("| `ctx` has | %s |"):format(listed(table.concat(api.context_of(hook), " "))),
    ("| Processor time | %s |"):format(duration.format(hook.time)),
    ("| May wait | %s |"):format(waits or "No"),
    ("| If it fails | %s |\n"):format(hook.fallback),
  }, "\n")
end

---@return string
return function()
  local parts = { INTRODUCTION:format(api.version), "## The script\n", table_of(api.script), "## Hooks\n" }
  tables.extend(parts, tables.map(api.hooks, section_of))
  tables.extend(parts, {
    "## `ctx`\n\nUsing a member that the hook does not have is an error. A `format` with no more arguments is plain text.\n",
    table_of(api.context),
    ("## Globals\n\n%s.\n\n`string` lacks `dump`, and `setmetatable` refuses `__gc` and `__mode`.\n"):format(
      listed(api.globals)
    ),
    "## Modules\n",
  })
  for _, library in ipairs(api.libraries) do
    tables.extend(
      parts,
      { ("### `%s`\n\n%s\n"):format(library.name, library.doc), table_of(library.members) }
    )
  end
  parts[#parts + 1] = "## Tables\n"
  for _, class in ipairs(api.classes) do
    tables.extend(parts, { ("### `%s`\n\n%s\n"):format(class.name, class.doc), table_of(class.fields) })
  end
  return table.concat(parts, "\n")
end
