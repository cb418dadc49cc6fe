--- Users' own Lua: the globals that it gets, the exit status that it gives, and the files that are commands.
local fs = require("core.fs")
local tables = require("util.tables")

local user = {}

local FORM = {
  api = "any",
  summary = "string",
  help = "string?",
  usage = "string?",
  flags = "table?",
  complete = "function?",
  run = "function",
}

--- The kind of flag for each type of setting.
local KINDS = { boolean = "bool", integer = "int", number = "float", map = "list" }

--- A user's folder, by the XDG rules.
---@param variable string
---@param fallback string beneath the home directory
---@return string?
function user.directory(variable, fallback)
  local given, home = os.getenv(variable) or "", os.getenv("HOME") or ""
  return given:find("^/") and given .. "/drover"
    or home ~= "" and ("%s/%s/drover"):format(home, fallback)
    or nil
end

---@param name string the words of a command or a group
---@return string? path with no ending
local function place_of(name)
  local root, config = os.getenv("DROVER_COMMANDS_DIR") or "", user.directory("XDG_CONFIG_HOME", ".config")
  local folder = root ~= "" and root or config and config .. "/commands"
  local is_name = (name .. " "):gsub("%l[%l%d_-]* ", "") == ""
  return folder and (name == "" and folder or is_name and folder .. "/" .. name:gsub(" ", "/")) or nil
end

---@type cmd.Session?
local current

--- Offers the globals `drover` and `client`. Neither is loaded until it is used.
---@param cli cmd.Session? says where the client connects
---@param file string? its folder is searched by `require`
function user.enter(cli, file)
  current = cli or current
  local folder = file and (file:match("^(.*)/") or ".") .. "/?.lua"
  if folder and not (package.path .. ";"):find(";" .. folder .. ";", 1, true) then
    package.path = package.path .. ";" .. folder
  end
  local function link()
    return (current or error("`client` can be used only once the command runs", 3)).client
  end
  setmetatable(_G, {
    __index = function(globals, name)
      local value = name == "drover" and require("sdk.library").drover
        or name == "client" and require("sdk.client").new(link)
        or nil
      rawset(globals, name, value)
      return value
    end,
  })
end

--- An error with the part of its traceback that is the user's.
---@param problem any
---@return any
function user.traceback(problem)
  if type(problem) ~= "string" then
    return problem
  end
  local text = debug.traceback(problem, 2):gsub("\n\t%[C%]: in function 'xpcall'\n\t[^\n]*cmd/.*", "")
  return (text:gsub("\n\t%[C%]: in function 'error'", ""):gsub("\n\tlua/sdk/[^\n]*", ""))
end

--- Calls a user's function, and fails the command if it raises an error.
---@param cli cmd.Session
---@param body function
---@param ... any
---@return any, any
function user.call(cli, body, ...)
  local ok, result, problem = xpcall(body, user.traceback, ...)
  if not ok and type(result) == "string" then
    cli:fail("%s", result)
  elseif not ok then
    error(result, 0)
  end
  return result, problem
end

--- The exit status for what a script returned.
---@param cli cmd.Session
---@param result any
---@param problem any
---@return integer
function user.status(cli, result, problem)
  if not result and problem ~= nil then
    cli:fail("%s", problem)
  elseif type(result) == "number" and (math.tointeger(result) or -1) & ~255 ~= 0 then
    cli:fail("The script returned %s, and an exit status is from 0 to 255", result)
  end
  return type(result) == "number" and math.tointeger(result) or result == false and 1 or 0
end

---@param name string
---@return string
local function spell(name)
  return "-" .. name:gsub("_", "-")
end

---@param given table
---@return string? problem
local function check(given)
  local settings = require("sdk.settings")
  local problem = settings.check_form(given, FORM, "a command")
    or settings.check_api(given)
    or settings.check(given.flags, "flags")
  local taken = tables.merge(require("cmd.lib.flags").by_name({ summary = "" }), { help = true, h = true })
  for name in pairs(not problem and given.flags or {}) do
    problem = taken[spell(name):sub(2)] and ("every command has the flag %s already"):format(spell(name))
      or problem
  end
  return problem
end

--- The values of a command's own flags, and none of the general ones, among which is the token.
---@param declared table<string, sdk.Setting>?
---@param options table
---@param cli cmd.Session
---@return table
local function own_flags(declared, options, cli)
  local values = {}
  for name, setting in pairs(declared or {}) do
    local value = options[name]
    if setting.type == "map" then
      value = {}
      for _, pair in ipairs(options[name]) do
        local key, text = pair:match("^([^=]+)=(.*)$")
        value[key or cli:misuse("%s takes key=value, not %q", spell(name), pair)] = text
      end
    end
    values[name] = type(value) == "table" and not next(value) and setting.default or value
  end
  local problem = require("sdk.settings").check_values(declared, values, spell)
  return problem and cli:misuse("%s", problem) or values
end

--- Makes a command of what a user's file returned. One that is malformed says so when it is run.
---@param file string
---@param given any
---@param problem string?
---@return cmd.Command
function user.command(file, given, problem)
  problem = problem or check(given)
  if problem then
    local broken = ("Error loading command %s: %s"):format(file, problem)
    return { summary = "(cannot be loaded)", broken = broken }
  end
  local flags = {}
  for name, setting in tables.sorted(given.flags) do
    local shown = type(setting.default) ~= "table" and setting.default
    local doc = (setting.doc or "")
      .. (setting.required and " Required." or shown and (" Default: %s."):format(shown) or "")
    flags[#flags + 1] = {
      spell(name):sub(2),
      KINDS[setting.type] or setting.type,
      doc,
      default = require("sdk.settings").default(setting),
      choices = setting.choices,
      value = setting.choices and table.concat(setting.choices, "|")
        or setting.type == "map" and "key=value"
        or nil,
    }
  end
  return {
    summary = given.summary,
    usage = given.usage,
    help = given.help,
    flags = flags,
    complete = given.complete and function(args, cli)
      user.enter(cli)
      return given.complete(args)
    end,
    run = function(options, args, cli)
      user.enter(cli)
      return user.status(cli, user.call(cli, given.run, own_flags(given.flags, options, cli), args))
    end,
  }
end

---@param name string such as "job owners"
---@return cmd.Command?
function user.load(name)
  local place = place_of(name)
  local file = place and place .. ".lua"
  if not file or not fs.stat(file) then
    return nil
  end
  user.enter(nil, file)
  local chunk, problem = loadfile(file, "t")
  if not chunk then
    return user.command(file, nil, problem)
  end
  local ok, given = pcall(chunk)
  return user.command(file, given, not ok and tostring(given) or nil)
end

---@param name string
---@return string? summary if the user has a folder of commands by that name
function user.group(name)
  local place = name ~= "" and place_of(name)
  return place and (fs.stat(place) or {}).kind == "directory" and "Your commands in " .. place or nil
end

---@param group string
---@return table<string, string> summaries by the word that follows the group's
function user.members(group)
  local place, found = place_of(group), {}
  for _, entry in ipairs(place and fs.list(place) or {}) do
    local word = entry:gsub("%.lua$", "")
    local name = group == "" and word or group .. " " .. word
    found[word] = not word:find(" ") and ((user.load(name) or {}).summary or user.group(name)) or nil
  end
  return found
end

return user
