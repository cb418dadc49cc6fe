--- Variables: small sets of secret items at a path.
local duration = require("util.duration")
local schema = require("schema")

local variable = {}

local DURATIONS, NONE = { "TTL", "LockDelay" }, {}

schema.record("VariableLock", {
  { "ID", "string", doc = "Whoever knows it holds the lock." },
  { "TTL", "duration" },
  { "LockDelay", "duration" },
})

schema.record("VariableStamp", {
  { "Namespace", "string" },
  { "Path", "string" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
  { "CreateTime", "int" },
  { "ModifyTime", "int" },
})

schema.record("VariableMetadata", { { embed = "VariableStamp" }, { "Lock", "?VariableLock" } })
schema.record(
  "VariableDecrypted",
  { { embed = "VariableMetadata" }, { "Items", "map[string]", secret = true } }
)

schema.record("StoredVariable", {
  { embed = "VariableMetadata" },
  { "KeyID", "string" },
  { "Sealed", "bytes", doc = "The items in msgpack, encrypted and bound to the namespace and the path." },
})

-- Over HTTP, a lock's durations are text, though numbers are read too.
schema.record("VariableLockText", { { "ID", "string" }, { "TTL", "any" }, { "LockDelay", "any" } })
schema.record("Variable", {
  { embed = "VariableStamp" },
  { "Items", "map[string]", omitempty = true, secret = true },
  { "Lock", "?VariableLockText", omitempty = true },
})

--- Turns a VariableMetadata or a VariableDecrypted into a Variable, in place.
---@param value table
---@return table
function variable.to_http(value)
  for _, name in ipairs(value.Lock and DURATIONS or NONE) do
    value.Lock[name] = duration.format(value.Lock[name])
  end
  return value
end

--- Reads a Variable's JSON as a VariableDecrypted.
---@param text string
---@return table?, string?
function variable.from_http(text)
  local value, problem = schema.type("Variable"):from_json(text)
  if type(value) ~= "table" then
    return nil, problem or "it is not an object"
  end
  for _, name in ipairs(value.Lock and DURATIONS or NONE) do
    local given = value.Lock[name]
    if type(given) == "string" and given ~= "" then
      value.Lock[name], problem = duration.parse(given)
    elseif given == nil or given == "" or given == require("json").null then
      value.Lock[name] = 0
    elseif math.type(given) ~= "integer" then
      problem = "it is not a duration"
    end
    if problem then
      return nil, ("Lock.%s: %s"):format(name, problem)
    end
  end
  return value
end

return variable
