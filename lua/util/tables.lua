--- What Lua's `table` library lacks.
local tables = {}

---@generic K
---@param map table<K, any>?
---@return K[] keys in order
function tables.keys(map)
  local keys = {}
  for key in pairs(map or {}) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

--- As `pairs`, in the order of the keys.
---@generic K, V
---@param map table<K, V>?
---@return fun(): K, V
function tables.sorted(map)
  local keys, position = tables.keys(map), 0
  return function()
    position = position + 1
    local key = keys[position]
    return key, key and map and map[key]
  end
end

--- A new table with the entries of each argument; later ones win.
---@param ... table?
---@return table
function tables.merge(...)
  local merged = {}
  for position = 1, select("#", ...) do
    for key, value in pairs(select(position, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end

---@generic T
---@param value T
---@return T
function tables.deep_copy(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = tables.deep_copy(item)
  end
  return setmetatable(copy, getmetatable(value))
end

---@param a any
---@param b any
---@return boolean
function tables.deep_equal(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key, item in pairs(a) do
    if not tables.deep_equal(item, b[key]) then
      return false
    end
  end
  for key in pairs(b) do
    if a[key] == nil then
      return false
    end
  end
  return true
end

---@generic T
---@param list T[]?
---@return table<T, true>
function tables.set(list)
  local set = {}
  for _, item in ipairs(list or {}) do
    set[item] = true
  end
  return set
end

---@generic T, U
---@param list T[]?
---@param change fun(item: T): U
---@return U[]
function tables.map(list, change)
  local changed = {}
  for position, item in ipairs(list or {}) do
    changed[position] = change(item)
  end
  return changed
end

---@generic T
---@param list T[]?
---@param keep fun(item: T): any
---@return T[]
function tables.filter(list, keep)
  local kept = {}
  for _, item in ipairs(list or {}) do
    if keep(item) then
      kept[#kept + 1] = item
    end
  end
  return kept
end

--- The first record whose `field` is `value`.
---@generic T
---@param list T[]?
---@param field string|integer
---@param value any
---@return T?
function tables.find(list, field, value)
  for _, item in ipairs(list or {}) do
    if item[field] == value then
      return item
    end
  end
end

--- Adds the items of `more` to the end of `list`.
---@generic T
---@param list T[]
---@param more T[]?
---@return T[] list
function tables.extend(list, more)
  return more and table.move(more, 1, #more, #list + 1, list) or list
end

return tables
