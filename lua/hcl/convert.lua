--- Converts a value to a type, as HCL does wherever one is expected.
local diagnostic = require("hcl.diagnostic")
local number = require("hcl.number")
local tables = require("util.tables")
local types = require("hcl.types")
local value = require("hcl.value")

local bools = { ["true"] = true, ["1"] = true, ["false"] = false, ["0"] = false }

local convert

---@param item hcl.Value
---@param wanted hcl.Type
---@return nil
---@return string why
local function mismatch(item, wanted)
  local name = types.name(wanted)
  local found = type(item) == "string" and diagnostic.quote(item) or value.describe(item)
  return nil, ("%s %s is required, not %s"):format(name == "object" and "an" or "a", name, found)
end

---@param item hcl.Value
---@param kind string
---@param wanted string
---@return hcl.Value? converted
---@return string? why
local function to_primitive(item, kind, wanted)
  if wanted == "string" and kind == "number" then
    return number.format(item)
  elseif wanted == "string" and kind == "bool" then
    return tostring(item)
  elseif wanted == "bool" and kind == "string" and bools[item] ~= nil then
    return bools[item]
  end
  local parsed = wanted == "number" and kind == "string" and number.parse(item)
  if parsed then
    return parsed
  end
  return mismatch(item, wanted)
end

--- Converts members into `result`, each to its type in `wanted`, or else to `element`.
---@param item hcl.Value
---@param wanted table
---@param element? hcl.Type
---@return table? members
---@return string? why
local function convert_members(item, wanted, element)
  local result = {}
  local keys = item.fields and tables.keys(wanted.fields or item.fields)
  for i = 1, #(keys or item) do
    local key = keys and keys[i] or i ---@type any
    local member = (item.fields or item)[key]
    if member == nil then
      return nil, ("attribute %s is required"):format(diagnostic.quote(key))
    end
    local converted, why = convert(member, element or (wanted.fields or wanted)[key])
    if converted == nil then
      return nil,
        ("%s: %s"):format(keys and "attribute " .. diagnostic.quote(key) or "element " .. i - 1, why)
    end
    result[key] = converted
  end
  return result
end

---@param item hcl.Value
---@return hcl.Type? element  that all its members can convert to
local function common_element(item)
  local found = {}
  for _, member in value.each(item) do
    found[#found + 1] = types.of(member)
  end
  return item.element or types.unify(found)
end

--- A null converts to any type, and stays null.
---@param item hcl.Value
---@param wanted hcl.Type
---@return hcl.Value? converted  may be false, so compare it with nil
---@return string? why
function convert(item, wanted)
  local kind = value.kind(item)
  if kind == wanted or wanted == "any" then
    return item
  elseif kind == "null" then
    return { kind = "null", type = wanted }
  elseif type(wanted) == "string" then
    return to_primitive(item, kind, wanted)
  elseif
    not (
      value.is_sequence[kind] and value.is_sequence[wanted.kind]
      or value.is_mapping[kind] and value.is_mapping[wanted.kind]
    )
  then
    return mismatch(item, wanted)
  elseif item.type == wanted then
    return item
  elseif wanted.kind == "tuple" and (kind ~= "tuple" or #item ~= #wanted) then
    return nil, ("a tuple of length %d is required"):format(#wanted)
  end
  local element = wanted.element
  if element == "any" then
    element = common_element(item)
    if not element then
      return nil, "all elements must have the same type"
    end
  end
  local members, why = convert_members(item, wanted, element)
  if not members then
    return nil, why
  end
  return value[wanted.kind](members, element)
end

return convert
