--- The template functions that act: `writeToFile` and `plugin`. The default `function_denylist` turns both off.
local async = require("async")
local duration = require("util.duration")
local paths = require("client.paths")
local values = require("template.values")

local effects = {}

local text, must = values.text, values.must
local PLUGIN_PATIENCE = 30 * duration.SECOND

---@param name string a name or a number; empty for the agent's own
---@param database "passwd"|"group"
---@return integer?
local function id_of(name, database)
  if name == "" or name:find("^%d+$") then
    return math.tointeger(tonumber(name))
  end
  local found =
    must(require("process").run({ "getent", database, "--", name })).stdout:match("^[^:]*:[^:]*:(%d+)")
  return must(math.tointeger(tonumber(found)), ("unknown user or group %q"):format(name))
end

---@param functions table<string, function>
---@param task client.TaskRunner
function effects.add(functions, task)
  --- `writeToFile PATH USER GROUP PERMISSIONS [FLAGS] CONTENT`
  function functions.writeToFile(path, user, group, permissions, flags, content)
    if content == nil then
      flags, content = "", flags
    end
    content = (text(flags):find("append") and paths.reader(task, text(path))() or "")
      .. text(content)
      .. (flags:find("newline") and "\n" or "")
    values.check_size(#content)
    local mode =
      must(tonumber(text(permissions):match("^0?([0-7]?[0-7]?[0-7])$") or "", 8), "bad permissions")
    local owner = { mode = mode, uid = id_of(text(user), "passwd"), gid = id_of(text(group), "group") }
    return must(paths.write(task, text(path), content, owner)) and ""
  end

  function functions.plugin(...)
    local unconfined = task.owner.client.settings.client.TemplateConfig.DisableSandbox
    must(unconfined or nil, "it runs a program outside the allocation, which needs disable_file_sandbox")
    local command = {}
    for _, word in ipairs({ ... }) do
      command[#command + 1] = text(word):match("%S.*%S") or word:match("%S")
    end
    if not command[1] then
      return ""
    end
    local in_time, result, problem = async.timeout(PLUGIN_PATIENCE, function()
      return require("process").run(command)
    end)
    must(result, in_time and problem or ("%s did not finish in 30s"):format(command[1]))
    must(result.code == 0 or nil, ("%s failed: %s"):format(command[1], result.stderr))
    return result.stdout:match("%S.*%S") or result.stdout:match("%S") or ""
  end
end

return effects
