--- Copies an outcome, with each allocation that it names replaced by `change(alloc)`. An outcome crosses the
--- sandbox's wall with IDs in their place. This runs on both sides, and leaves what is malformed as it is.
local NAMED_BY =
  { place = "previous", stop = "alloc", delay = "alloc", contact = "alloc", moves = "alloc", update = true }

---@param source table
---@return table
local function copy_of(source)
  local copy = {}
  for key, value in next, source do
    copy[key] = value
  end
  return copy
end

---@param outcome table
---@param change fun(alloc: any): any
---@return table
return function(outcome, change)
  outcome = copy_of(outcome)
  for name, field in pairs(NAMED_BY) do
    local list = outcome[name] == nil and {} or outcome[name]
    if type(list) == "table" then
      list = copy_of(list)
      for position, entry in ipairs(list) do
        if field == true then
          list[position] = change(entry)
        elseif type(entry) == "table" and entry[field] ~= nil then
          list[position] = copy_of(entry)
          list[position][field] = entry[field] and change(entry[field]) or nil
        end
      end
    end
    outcome[name] = list
  end
  return outcome
end
