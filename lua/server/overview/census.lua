--- What totals share. They are counted when they are asked for, so a write pays nothing for them, and are
--- kept until one of their tables changes.
local census = { MOST_PROBLEMS = 20 }

local CHUNK = 256

--- Visits the rows of a table, of which only a few are in memory at a time.
---@param db server.Db
---@param prefix string
---@param visit fun(value: string, key: string)
function census.each(db, prefix, visit)
  local from
  repeat
    local keys, values = db:scan(prefix, from, CHUNK)
    for position, key in ipairs(keys) do
      visit(values[position], key)
    end
    from = keys[CHUNK] and keys[CHUNK] .. "\0"
  until not from
end

--- Wraps a count of whole tables, which is then made once for each state of them.
---@generic T
---@param tables string[] their prefixes
---@param count fun(db: server.Db): T
---@return fun(db: server.Db): T
function census.remembered(tables, count)
  -- The settings stand for the server, since a process can have several.
  local known = setmetatable({}, { __mode = "k" })
  return function(db)
    local index = 0
    for _, prefix in ipairs(tables) do
      db:has_any(prefix) -- so that a blocking query watches it
      index = math.max(index, db.store:table_index(prefix:byte()))
    end
    local last = known[db.settings]
    if not last or last.index ~= index then
      last = { index = index, result = count(db) }
      known[db.settings] = last
    end
    return last.result
  end
end

--- Offers keys in an order that no table has to `state.listing`, which only scans.
---@param sorted string[]
---@param value_of fun(key: string): string
---@return server.Db
function census.as_table(sorted, value_of)
  local function scan(_, _, from, limit, reverse)
    local keys, values = {}, {}
    for position = reverse and #sorted or 1, reverse and 1 or #sorted, reverse and -1 or 1 do
      local key = sorted[position]
      if #keys == limit then
        break
      elseif not from or key == from or (key < from) == reverse then
        keys[#keys + 1], values[#keys + 1] = key, value_of(key)
      end
    end
    return keys, values
  end
  local scanner = { scan = scan } ---@type any
  return scanner
end

--- Which namespaces a request is about, of those that its caller may see.
---@param request table
---@return fun(namespace: string): boolean
function census.scope(request)
  return function(namespace)
    return (request.Namespace == "*" or request.Namespace == namespace)
      and (not request.visible or request.visible(namespace))
  end
end

---@param counts table<string, integer>
---@param name string
---@param amount integer?
function census.add(counts, name, amount)
  counts[name] = (counts[name] or 0) + (amount or 1)
end

--- The first few of a list by a number, the greatest first.
---@param list table[] which is sorted in place
---@param field string
---@param most integer
---@return table[]
function census.latest(list, field, most)
  table.sort(list, function(a, b)
    return a[field] > b[field] or a[field] == b[field] and a.ID < b.ID
  end)
  return table.move(list, 1, math.min(#list, most), 1, {})
end

return census
