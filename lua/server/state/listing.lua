--- Lists: order, paging and filters, the same for every kind of record.
local codec = require("core.codec")
local schema = require("schema")

---@class state.listing
local listing = {}

local CHUNK = 256

---@class state.Listing
---@field prefix string of the keys to go through
---@field item fun(value: string, key: string): any what the reply shows; nil leaves the row out
---@field record string the record that a filter's selectors refer to
---@field subject (fun(value: string, key: string): any)? that record, if `item` is not it
---@field scope (fun(value: string, key: string): string)? the name that `request.visible` judges; the row's Namespace by default
---@field token (fun(key: string): string)? what resumes at a key; the key's parts with dots by default
---@field resume (fun(token: string): string)? the reverse

---@param key string
---@return string
local function dotted(key)
  return (key:sub(2, -2):gsub("\0", "."))
end

--- A token for a key whose parts may hold dots themselves.
---@param key string
---@return string
function listing.hex_token(key)
  return (key:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

---@param token string
---@return string key
function listing.hex_key(token)
  return (token:gsub("%x%x", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

---@param packed string
---@return string
function listing.namespace_of(packed)
  return schema.text_of(packed, "Namespace")
end

---@param request table
---@param record string that its selectors refer to
---@return (fun(subject: table): boolean)? matches nil if the request has no filter
---@return string? problem
function listing.filter(request, record)
  if request.Filter == "" then
    return nil
  end
  local matches, problem = require("api.filter").compile(request.Filter, record)
  return matches, not matches and "failed to read filter expression: " .. problem or nil
end

--- One page of a list.
---@param db server.Db
---@param request table with the options of a query
---@param field string of the reply, which gets the items
---@param list state.Listing
---@return table? reply, string? problem, integer? status
function listing.page(db, request, field, list)
  local matches, problem = listing.filter(request, list.record)
  if problem then
    return nil, problem, 400
  end
  local most, from = request.PerPage > 0 and request.PerPage or math.huge, nil
  if request.NextToken ~= "" then
    from = list.resume and list.resume(request.NextToken)
      or list.prefix:sub(1, 1) .. request.NextToken .. "\0"
  end

  local items, count, first, visible, scope = {}, 0, 1, request.visible, list.scope or listing.namespace_of
  repeat
    local keys, values = db:scan(list.prefix, from, CHUNK, request.Reverse)
    for position = first, #keys do
      local key, value = keys[position], values[position]
      local item = (not visible or visible(scope(value, key))) and list.item(value, key) or nil
      if item and matches then
        item = matches(schema.type(list.record):copy(list.subject and list.subject(value, key) or item))
          and item
      end
      if item and count == most then
        return { [field] = items, NextToken = (list.token or dotted)(key) }
      elseif item then
        count = count + 1
        items[count] = item
      end
    end
    from, first = keys[CHUNK], 2
  until not from
  return { [field] = items }
end

--- A list of a table whose key is a name or an ID, and whose rows are shown as they are.
---@param db server.Db
---@param request table
---@param field string
---@param table_of fun(): string
---@param record string
---@return table? reply, string? problem, integer? status
function listing.by_name(db, request, field, table_of, record)
  return listing.page(db, request, field, {
    prefix = table_of() .. request.Prefix,
    record = record,
    scope = function(_, key)
      return key:sub(2, -2)
    end,
    item = function(value)
      return codec.raw(value)
    end,
  })
end

return listing
