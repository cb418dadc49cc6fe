local format = require("cmd.lib.format")

--- A table of root keys.
---@param cli cmd.Session
---@param keys table[] RootKeyMeta
---@return string
return function(cli, keys)
  local rows = { { "Key", "State", "Create Time", "Publish Time" } }
  for position, key in ipairs(keys) do
    rows[position + 1] =
      { cli:id(key.KeyID), key.State, format.time(key.CreateTime), format.time(key.PublishTime) }
  end
  return format.columns(rows)
end
