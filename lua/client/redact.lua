--- Keeps secrets out of a task's events, which quote what the task was given when it fails.

--- Anything shorter would be found all over an ordinary message.
local LEAST = 4

---@param event table
---@param secret string
local function remove(event, secret)
  for name, value in pairs(event) do
    if type(value) == "table" then
      remove(value, secret)
    elseif type(value) == "string" and name ~= "Type" and value:find(secret, 1, true) then
      event[name] = value:gsub(secret:gsub("%p", "%%%0"), "[redacted]")
    end
  end
end

---@param event table a TaskEvent; it is changed
---@param hidden table<string, table<string, string>> the items of each source
return function(event, hidden)
  local secrets = {}
  for _, items in pairs(hidden) do
    for _, value in pairs(items) do
      if #value >= LEAST then
        table.insert(secrets, value)
        table.insert(secrets, ("%q"):format(value):sub(2, -2))
      end
    end
  end
  table.sort(secrets, function(a, b)
    return #a > #b
  end)
  for _, secret in ipairs(secrets) do
    remove(event, secret)
  end
end
