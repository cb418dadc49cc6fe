--- The instances of a service with their health, as DNS and `service health` give them.
local keys = require("server.state.keys")
local schema = require("schema")
local services = require("server.state.services")

local MOST_SPELLINGS = 16

--- The ways in which a namespace's services spell a name, found letter by letter so that no others are read.
---@param db server.Db
---@param namespace string
---@param name string
---@return string[]
local function spellings(db, namespace, name)
  local prefix, starts = keys.services(namespace), { "" }
  for char in (name .. "\0"):gmatch(".") do
    local longer = {}
    for _, start in ipairs(starts) do
      for _, letter in ipairs({ char:lower(), char:find("%a") and char:upper() or nil }) do
        local taken = #longer < MOST_SPELLINGS and db:has_any(prefix .. start .. letter)
        longer[#longer + 1] = taken and start .. letter or nil
      end
    end
    starts = longer
  end
  for position, start in ipairs(starts) do
    starts[position] = start:sub(1, -2)
  end
  return starts
end

--- If no service has exactly the name, those count that have it in another case.
---@param db server.Db
---@param namespace string
---@param name string
---@return table[] ServiceInstances
return function(db, namespace, name)
  local instances, Instance = {}, schema.type("ServiceInstance")
  for _, spelt in
    ipairs(db:has_any(keys.services(namespace, name)) and { name } or spellings(db, namespace, name))
  do
    for _, packed in ipairs(select(2, db:scan(keys.services(namespace, spelt)))) do
      local instance = assert(Instance:unpack(packed))
      instance.Health, instances[#instances + 1] = services.health(db, instance), instance
    end
  end
  return instances
end
