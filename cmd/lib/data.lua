--- Output for programs: `-json` and `-t`.
local json = require("json")

local data = {}

--- JSON with its keys in order, and with nothing in it that a terminal would act on.
---@param value any plain data
---@return string
function data.json(value)
  return (
    json.encode(value, true):gsub("\xc2([\x80-\x9f])", function(byte)
      return ("\\u%04x"):format(byte:byte())
    end)
  )
end

---@param cli cmd.Session
---@param type_name string?
---@param value any
---@param template string?
function data.print(cli, type_name, value, template)
  if template and cli.options.json then
    cli:fail("Both json and template formatting are not allowed")
  end
  if type_name and value ~= nil then
    value = json.decode(require("schema").type(type_name):to_json(value, false, true))
  end
  if template then
    cli:fail("-t cannot be used: this version of drover has no templates")
  end
  cli:write(data.json(value) .. "\n")
end

return data
