--- Functions for base64, URLs, JSON and CSV.
local crypto = require("core.crypto")
local diagnostic = require("hcl.diagnostic")
local scopes = require("hcl.scope")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local encoding = {}

encoding.base64encode = { "string", run = crypto.to_base64 }

encoding.base64decode = {
  "string",
  run = function(text)
    local bytes, why = crypto.from_base64(text)
    return bytes and utf8.len(bytes) and bytes or nil, why or "the result is not UTF-8"
  end,
}

encoding.urlencode = {
  "string",
  cost = 8,
  run = function(text)
    return (require("net.url").escape(text):gsub("%%20", "+"))
  end,
}

encoding.jsonencode = { "nullable", cost = 2, run = require("hcl.to_json") }

---@param node hcl.Expression
---@return hcl.Value
local function from_json(node)
  local members = {}
  if node.kind == "tuple" then
    for i, member in ipairs(node) do
      members[i] = from_json(member)
    end
    return value.tuple(members)
  elseif node.kind == "object" then
    for i = 1, #node, 2 do
      members[value.normalize(node[i].value)] = from_json(node[i + 1])
    end
    return value.object(members)
  end
  return node.kind == "json_string" and value.normalize(node.value) or node.value
end

encoding.jsondecode = {
  "string",
  scoped = true,
  run = function(scope, text)
    scopes.spend(scope, 4 * select(2, text:gsub("[,:[\\]", "")))
    local source = require("hcl.source").new(text, "", true)
    local ok, result = diagnostic.catch(require("hcl.json").parse, source)
    if not ok then
      return nil, ("on line %d: %s"):format(source:position(result.from or 1), result.message:gsub("%.$", ""))
    end
    return from_json(result)
  end,
}

---@param text string
---@param start integer
---@return string? field, integer after
local function read_field(text, start)
  if text:sub(start, start) ~= '"' then
    return text:match('^([^,\n"]*)()', start)
  end
  local at = start
  repeat
    at = (text:find('"', at + 1, true) or math.maxinteger - 1) + 1
  until text:sub(at, at) ~= '"'
  return at <= #text and text:sub(start + 1, at - 2):gsub('""', '"') or nil, at
end

---@param scope hcl.Scope
---@param text string  ends with a newline
---@return string[][]? rows, string? why
local function read_rows(scope, text)
  local rows, at = {}, text:find("[^\n]")
  while at do
    local row = {}
    repeat
      local field, after = read_field(text, at)
      local separator = field and text:match("^[,\n]", after)
      if not separator then
        return nil, ("row %d has a quote out of place"):format(#rows + 1)
      end
      row[#row + 1], at = field, after + 1
      scopes.spend(scope, 4)
    until separator == "\n"
    rows[#rows + 1], at = row, text:find("[^\n]", at)
  end
  return rows
end

encoding.csvdecode = {
  "string",
  scoped = true,
  run = function(scope, text)
    local rows, why = read_rows(scope, text:gsub("\r\n", "\n") .. "\n")
    local header = rows and table.remove(rows, 1)
    if not rows or not header then
      return nil, why or "the header line is missing"
    end
    local row_type = { kind = "object", fields = {} }
    for _, name in ipairs(header) do
      if row_type.fields[name] then
        return nil, ("there are two columns named %s"):format(diagnostic.quote(name))
      end
      row_type.fields[name] = "string"
    end
    for position, row in ipairs(rows) do
      if #row ~= #header then
        return nil, ("row %d has %d fields, and the header has %d"):format(position + 1, #row, #header)
      end
      local fields = {}
      for i, name in ipairs(header) do
        fields[name] = row[i]
      end
      rows[position] = value.object(fields)
    end
    return value.list(rows, row_type)
  end,
}

return encoding
