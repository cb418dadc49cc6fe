--- Pages of jobs, allocations, evaluations and deployments, picked by a few fields and by text. Rows are
--- judged as they are stored, so one that is passed over is never decoded.
local census = require("server.overview.census")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local pages = {}

local Text = schema.type("string")

---@param equal table<string, string> the value that each field must have; "" for any
---@param search string
---@param names string[] fields of which one must contain the search, whatever its case
---@return fun(packed: string): boolean
local function matcher(equal, search, names)
  local wanted, text = {}, search:lower()
  for field, value in pairs(equal) do
    wanted[field] = value ~= "" and Text:pack(value) or nil
  end
  -- A look through the row's bytes rules out most, for a third of what finding its fields costs.
  return function(packed)
    for field, value in pairs(wanted) do
      if not packed:find(value, 1, true) or codec.field(packed, field) ~= value then
        return false
      end
    end
    if text == "" or not packed:lower():find(text, 1, true) then
      return text == ""
    end
    for _, field in ipairs(names) do
      local value = codec.field(packed, field)
      if value and Text:unpack(value):lower():find(text, 1, true) then
        return true
      end
    end
    return false
  end
end

---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
function pages.jobs(db, request)
  local equal = { Status = request.Status, Type = request.Type, NodePool = request.NodePool }
  equal.ParentID = request.ParentID
  local matches, tops = matcher(equal, request.Search, { "ID", "Name" }), request.ParentID == ""
  return state.stubs.jobs(db, request, function(packed)
    return matches(packed) and not (tops and not request.Children and codec.field(packed, "ParentID"))
  end)
end

--- A node's allocations are indexed by ID, so they are put in order here.
---@param db server.Db
---@param node string
---@return server.Db
local function ages_on(db, node)
  local keys = {}
  for id in pairs((state.allocs.indexes_of_node(db, node))) do
    keys[#keys + 1] = state.keys.allocs(assert(db:get(state.keys.alloc_ages(id))) .. id)
  end
  table.sort(keys)
  return census.as_table(keys, function(key)
    return assert(db:get(key))
  end)
end

--- One page of a collection, the newest first.
---@param db server.Db
---@param request table
---@param rows state.Collection
---@param equal table<string, string>
---@param names string[]
---@return table? reply, string? problem, integer? status
function pages.rows(db, request, rows, equal, names)
  local namespace = request.Namespace ~= "*" and request.Namespace or ""
  local on_node = rows == state.allocs.rows and request.NodeID ~= ""
  local by_job = not on_node and request.JobID ~= "" and namespace ~= ""
  local prefix = by_job and rows.by_job(namespace, request.JobID) or rows.rows()
  local matches =
    matcher(tables.merge(equal, { Namespace = namespace, JobID = request.JobID }), request.Search, names)
  local visible = request.visible -- asked only about the rows that match
  local newest_first = setmetatable({ Reverse = not request.Reverse, visible = false }, { __index = request })
  return state.listing.page(on_node and ages_on(db, request.NodeID) or db, newest_first, "Items", {
    prefix = prefix,
    record = "",

    item = function(value, key)
      local packed = by_job and assert(db:get(rows.rows() .. key:sub(#prefix + 1))) or value
      local is_shown = matches(packed) and (not visible or visible(state.listing.namespace_of(packed)))
      return is_shown and codec.raw(packed) or nil
    end,
    token = function(key)
      return key:sub(#prefix + 1, -2)
    end,
    resume = function(token)
      return prefix .. token .. "\0"
    end,
  })
end

return pages
