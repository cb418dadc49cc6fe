--- Writes a reference page, in Markdown, from the records that describe a file.
---
--- There is a section for each block, and a row for each field that has an HCL name. The text comes from the
--- `doc` of records and fields. A record that several blocks share is described once.
local duration = require("util.duration")
local layout = require("hcl.layout")
local schema = require("schema")
local strings = require("util.strings")
local tables = require("util.tables")

local reference = {}

---@class schema.Page
---@field title string
---@field introduction string
---@field record string the file's top level
---@field remark? fun(path: string, field: schema.Field): string? more to say of a field, whose path is as in `a.b`

local NOUNS = { int = "integer", uint = "integer", float = "number", bytes = "string" }

---@param parsed schema.Expression
---@return string
local function type_name(parsed)
  parsed = layout.plain(parsed)
  local element = parsed.element and layout.plain(parsed.element)
  if parsed.kind == "any" or element and (element.kind == "any" or element.kind == "map") then
    return "free-form"
  end
  return element and ("%s of %ss"):format(parsed.kind, type_name(element))
    or NOUNS[parsed.kind]
    or parsed.kind
end

---@param parsed schema.Expression
---@param value any
---@return string
local function literal(parsed, value)
  if layout.plain(parsed).kind == "duration" then
    return ('`"%s"`'):format(duration.format(value):gsub("m0s$", "m"):gsub("h0m$", "h"))
  end
  return "`" .. require("json").encode(value):gsub('","', '", "') .. "`"
end

---@param entry hcl.Entry
---@return string
local function default_of(entry)
  local field, parts = entry.field, {}
  if field.required then
    return "required"
  elseif entry.record then
    return ""
  elseif field.default ~= nil then
    return literal(entry.type, field.default)
  end
  for case, value in tables.sorted(field.defaults) do
    parts[#parts + 1] = ("%s: %s"):format(case, literal(entry.type, value))
  end
  return table.concat(parts, ", ")
end

---@param record string
---@return hcl.Entry[] in the order of their declaration
local function entries_of(record)
  local shape, entries = layout.of(record), {}
  for _, field in ipairs(tables.extend(tables.extend({}, shape.record.fields), shape.record.hcl_fields)) do
    entries[#entries + 1] = field.hcl and shape.entries[layout.name(field)] or nil
  end
  return entries
end

---@param entry hcl.Entry
---@param target string? the path under which its record is described
---@return string
local function form_of(entry, target)
  if not target then
    return type_name(entry.type)
  end
  local noun = entry.block and "block" or "object"
  local link = ("[%s%s](#%s)"):format(noun, entry.type.element and "s" or "", target:gsub("%.", ""))
  return link .. (entry.label_count > 0 and ", labelled" or "")
end

---@param page schema.Page
---@param entry hcl.Entry
---@param path string
---@return string
local function meaning_of(page, entry, path)
  local field = entry.field
  local sentences = { field.doc or entry.record and schema.get(entry.record).doc }
  if field.choices then
    sentences[#sentences + 1] = ("One of `%s`."):format(table.concat(field.choices, "`, `"))
  end
  if type(field.hcl) == "table" then
    sentences[#sentences + 1] = ("Also `%s`."):format(table.concat(field.hcl, "`, `", 2))
  end
  sentences[#sentences + 1] = page.remark and page.remark(path, field)
  return (table.concat(sentences, " "):gsub("|", "\\|"))
end

---@param page schema.Page
---@return string markdown
function reference.render(page)
  local lines = { "# " .. page.title, "", strings.trim(page.introduction) }
  local described = {}
  ---@param record string
  ---@param prefix string
  local function add_section(record, prefix)
    local doc, inner = schema.get(record).doc, {}
    tables.extend(lines, { "", "## " .. (prefix == "" and "Top level" or prefix:sub(1, -2)), "" })
    tables.extend(lines, doc and { doc, "" })
    tables.extend(lines, { "| Name | Type | Default | Meaning |", "|---|---|---|---|" })
    for _, entry in ipairs(entries_of(record)) do
      local name = layout.name(entry.field)
      if entry.record and not described[entry.record] then
        described[entry.record], inner[#inner + 1] = prefix .. name, entry.record
      end
      local form, meaning = form_of(entry, described[entry.record]), meaning_of(page, entry, prefix .. name)
      lines[#lines + 1] = ("| `%s` | %s | %s | %s |"):format(name, form, default_of(entry), meaning)
    end
    for _, name in ipairs(inner) do
      add_section(name, described[name] .. ".")
    end
  end
  add_section(page.record, "")
  return table.concat(lines, "\n") .. "\n"
end

return reference
