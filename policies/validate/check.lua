--- The small checks that the rules are made of. Each names the setting as a job file spells it.
local time = require("drover.time")

local check = {}

--- An empty list, to walk in place of an absent one.
check.NONE = {}

--- Makes a check that a setting is one of `words`. An empty word allows it to be unset.
---@param setting string
---@param ... string
---@return fun(at: drover.Location, value: string): boolean
function check.one_of(setting, ...)
  local allowed, quoted = {}, {}
  for _, word in ipairs({ ... }) do
    allowed[word] = true
    quoted[#quoted + 1] = word ~= "" and '"' .. word .. '"' or nil
  end
  local last = table.remove(quoted)
  local choices = table.concat(quoted, ", ") .. " or " .. last
  return function(at, value)
    if not allowed[value] then
      at:reject("%s must be %s, not %q", setting, choices, value)
    end
    return allowed[value] == true
  end
end

---@param at drover.Location
---@param setting string
---@param value string
---@return boolean
function check.given(at, setting, value)
  if value == "" then
    at:reject("missing %s", setting)
  end
  return value ~= ""
end

---@param at drover.Location
---@param setting string
---@param value integer
---@param least integer
function check.at_least(at, setting, value, least)
  if value < least then
    at:reject("%s must be at least %d, not %d", setting, least, value)
  end
end

---@param at drover.Location
---@param setting string
---@param value integer
---@param least integer
---@param most integer
function check.between(at, setting, value, least, most)
  if value < least or value > most then
    at:reject("%s must be between %d and %d, not %d", setting, least, most, value)
  end
end

---@param at drover.Location
---@param setting string
---@param value integer? a duration
---@param least integer
function check.lasts(at, setting, value, least)
  if value and value < least then
    local format = time.format_duration
    at:reject("%s must be at least %s, not %s", setting, format(least), format(value))
  end
end

--- Checks that one duration is shorter than another.
---@param at drover.Location
---@param setting string
---@param value integer
---@param other_setting string
---@param other integer
function check.shorter(at, setting, value, other_setting, other)
  if value >= other then
    local format = time.format_duration
    at:reject("%s (%s) must be less than %s (%s)", setting, format(value), other_setting, format(other))
  end
end

--- Checks that a path, taken from a directory `depth` levels inside the allocation's, stays inside.
--- Nodes check again once variables and symbolic links are resolved.
---@param at drover.Location
---@param setting string
---@param path string
---@param depth integer
function check.confined(at, setting, path, depth)
  for part in path:gmatch("[^/]+") do
    depth = depth + (part == ".." and -1 or part == "." and 0 or 1)
    if depth < 0 then
      at:reject("%s %q escapes the allocation directory", setting, path)
      return
    end
  end
end

--- Runs `rule` on each block of a list.
---@param at drover.Location
---@param block string
---@param list table[]?
---@param rule fun(value: table, at: drover.Location, ...: any)
---@param ... any
function check.each(at, block, list, rule, ...)
  for position = 1, list and #list or 0 do
    rule((list --[[@as table]])[position], at:inside(block, position), ...)
  end
end

--- The same for blocks whose names must differ.
---@param at drover.Location
---@param block string
---@param list table[]?
---@param rule fun(value: table, at: drover.Location, ...: any)
---@param ... any
function check.each_named(at, block, list, rule, ...)
  local seen = list and list[2] and {}
  for position, value in ipairs(list or check.NONE) do
    local inside = at:inside(block, value.Name ~= "" and value.Name or position)
    if seen then
      if seen[value.Name] and value.Name ~= "" then
        inside:reject("duplicate %s name", block)
      end
      seen[value.Name] = true
    end
    rule(value, inside, ...)
  end
end

return check
