--- A place in a job, for a hook's errors and warnings. Its path is spelt out only if something is reported.
---
---     local at = location.root(ctx):inside("group", group.Name)
---     at:reject("count is %d, which is too many", group.Count)   -- group "web": count is 9, which is too many
local location = {}

---@class drover.Location
---@field private ctx table
---@field private outer drover.Location?
---@field private block string?
---@field private label string|integer|nil
local Location = {}
Location.__index = Location

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }

--- Quotes a user's text so that it stays on one line and has no control characters.
---@param text string
---@return string
function location.quote(text)
  local escaped = text:gsub('[%c"\\]', function(character)
    return ESCAPES[character] or ("\\x%02x"):format(character:byte())
  end)
  return '"' .. escaped .. '"'
end

--- The job itself.
---@param ctx table the hook's context
---@return drover.Location
function location.root(ctx)
  return setmetatable({ ctx = ctx }, Location)
end

---@param block string
---@param label string|integer|nil its name, or its position among the blocks of its kind
---@return drover.Location
function Location:inside(block, label)
  return setmetatable({ ctx = self.ctx, outer = self, block = block, label = label }, Location)
end

---@return string path such as `group "web" > template 2`
function Location:path()
  if not self.outer then
    return ""
  end
  local label = self.label
  local own = self.block
    .. (label and " " .. (type(label) == "string" and location.quote(label) or label) or "")
  return self.outer.outer and self.outer:path() .. " > " .. own or own
end

--- As `string.format`, but `%q` quotes as `location.quote` does.
---@param format string
---@param ... any
---@return string
local function message(format, ...)
  local values, position = { ... }, 0
  local plain = format:gsub("%%(.)", function(verb)
    position = position + (verb == "%" and 0 or 1)
    if verb == "q" then
      values[position] = location.quote(values[position])
      return "%s"
    end
  end)
  return plain:format(table.unpack(values))
end

---@param at drover.Location
---@param text string
---@return string
local function located(at, text)
  local path = at:path()
  return path == "" and text or path .. ": " .. text
end

---@param format string
---@param ... any
function Location:reject(format, ...)
  self.ctx:reject(located(self, message(format, ...)))
end

---@param format string
---@param ... any
function Location:warn(format, ...)
  self.ctx:warn(located(self, message(format, ...)))
end

return location
