--- Functions that build a collection from several, or from nothing.
local convert = require("hcl.convert")
local number = require("hcl.number")
local scopes = require("hcl.scope")
local tables = require("util.tables")
local types = require("hcl.types")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local combine = {}

local LIST, SET = { kind = "list", element = "any" }, { kind = "set", element = "any" }
local LONGEST_RANGE = 1024

combine.concat = {
  "sequence",
  rest = "sequence",
  run = function(...)
    local all, only_lists = {}, true
    for _, list in ipairs({ ... }) do
      if list.kind == "set" then
        return nil, "a set has no order; make a list of it first"
      end
      only_lists = only_lists and list.kind == "list"
      tables.extend(all, list)
    end
    local unified = only_lists and types.unify(tables.map({ ... }, types.of))
    return convert(value.tuple(all), unified or "any")
  end,
}

combine.merge = {
  rest = "nullable",
  cost = 2,
  run = function(...)
    local fields = {}
    local common = ... and types.of((...)) ---@type any
    for _, map in ipairs({ ... }) do
      local kind = value.kind(map)
      if kind ~= "null" and not value.is_mapping[kind] then
        return nil, "every argument must be a map, and one is " .. value.describe(map)
      end
      common = common and types.same(common, types.of(map)) and common
      for name, member in pairs(map.fields or {}) do
        fields[name] = member
      end
    end
    return common and common.kind == "map" and value.map(fields, common.element) or value.object(fields)
  end,
}

combine.range = {
  "number",
  rest = "number",
  most = 3,
  run = function(first, limit, step)
    if not limit then
      first, limit = 0, first
    end
    step = step or number.compare(limit, first) < 0 and -1 or 1
    local direction, numbers = number.compare(step, 0) < 0 and -1 or 1, {}
    if number.compare(first, limit) == direction then
      return nil, "the step leads away from the end"
    end
    while first and number.compare(limit, first) == direction do
      if #numbers == LONGEST_RANGE then
        return nil, ("it would give more than %d numbers"):format(LONGEST_RANGE)
      end
      numbers[#numbers + 1], first = first, number.apply("+", first, step)
    end
    return value.list(numbers, "number")
  end,
}

---@param keeps fun(found: integer, sets: integer): boolean  given how many of the sets have an element
---@return hcl.Function
local function set_operation(keeps)
  return {
    SET,
    rest = SET,
    cost = 6,
    run = function(...)
      local sets, counts, all = { ... }, {}, {}
      local unified = types.unify(tables.map(sets, types.of))
      for _, set in ipairs(sets) do
        local converted = unified and convert(set, unified)
        if not converted then
          return nil, "the elements of the sets must have the same type"
        end
        for _, item in ipairs(converted) do
          local key = value.fingerprint(item)
          counts[key] = (counts[key] or 0) + 1
          if keeps(counts[key], #sets) then
            all[#all + 1] = item
          end
        end
      end
      return value.set(all, unified and unified.element or "any")
    end,
  }
end

combine.setunion = set_operation(function(found)
  return found == 1
end)

combine.setintersection = set_operation(function(found, sets)
  return found == sets
end)

combine.setproduct = {
  "sequence",
  "sequence",
  rest = "sequence",
  scoped = true,
  run = function(scope, ...)
    local factors, row_type, total, is_set = { ... }, { kind = "tuple" }, 1.0, false
    for i, factor in ipairs(factors) do
      local list, why = convert(factor, LIST)
      if not list then
        return nil, why
      end
      factors[i], row_type[i], total = list, list.element, math.min(total * #list, 2 ^ 40)
      is_set = is_set or factor.kind == "set"
    end
    value.check_size(total * (#factors + 1))
    scopes.spend(scope, math.floor(total) * (#factors + 1) * (is_set and 6 or 1))
    local rows = {}
    for count = 0, math.floor(total) - 1 do
      local row, rest = {}, count
      for i = #factors, 1, -1 do
        row[i], rest = factors[i][rest % #factors[i] + 1], rest // #factors[i]
      end
      rows[count + 1] = value.tuple(row)
    end
    -- Made as a list first, which checks the size before a set compares the rows.
    local list = value.list(rows, row_type)
    return is_set and value.set(list, row_type) or list
  end,
}

return combine
