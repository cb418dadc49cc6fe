--- Entries such as `provider=aws tag_key=role tag_value="a server"`.
local cloud = require("cloud")

local providers = {}

local KNOWN = { aws = true, azure = true, gce = true }

--- A value ends at a space, unless it is in double quotes, where a backslash escapes.
---@param entry string
---@param at integer
---@return string? value, integer after
local function read_value(entry, at)
  if entry:sub(at, at) ~= '"' then
    return entry:match("^(%S*)()", at)
  end
  local pieces = {}
  repeat
    local plain, mark, after = entry:match('^([^"\\]*)(["\\])()', at + 1)
    if mark == '"' then
      return table.concat(pieces) .. plain, after
    end
    pieces[#pieces + 1], at = mark and plain .. entry:sub(after, after), after
  until not mark
  return nil, #entry + 1
end

--- No message repeats a value, which may be a secret.
---@param entry string
---@return table<string, string>? args, string? problem
local function parse(entry)
  local args, at = {}, 1
  while entry:find("%S", at) do
    local key, start = entry:match("^%s*([%w_]+)=()", at)
    if not key then
      return nil, ("KEY=VALUE was expected at character %d"):format(at)
    elseif args[key] then
      return nil, ("%s is given twice"):format(key)
    end
    local value
    value, at = read_value(entry, start)
    if not value then
      return nil, ("the value of %s lacks its closing quote"):format(key)
    end
    args[key] = value ~= "" and value or nil
  end
  return args
end

---@param entry string
---@return table<string, string>? args, string? problem
function providers.read(entry)
  local args, problem = parse(entry)
  if not args then
    return nil, problem
  elseif not KNOWN[args.provider] then
    return nil,
      ("the provider must be aws, azure or gce; exec= can run a program for %q"):format(args.provider or "")
  end
  local provider = require("cloud." .. args.provider) ---@type cloud.Provider
  for key in pairs(args) do
    if not (" provider " .. provider.KEYS .. " "):find(" " .. key .. " ", 1, true) then
      problem = ("%s is not one of %s"):format(key, provider.KEYS:gsub(" ", ", "))
    end
  end
  if args.endpoint and not args.endpoint:find("^https?://[^/]+/?$") then
    problem = "endpoint must be http://HOST or https://HOST"
  end
  args.endpoint = args.endpoint and args.endpoint:gsub("/$", "")
  problem = problem or provider.check(args)
  return not problem and args or nil, problem and ("provider=%s: %s"):format(args.provider, problem)
end

---@param entry string
---@return string[]? ips, string? problem
function providers.discover(entry)
  local args, problem = providers.read(entry)
  if not args then
    return nil, problem
  end
  local ok, found = cloud.attempt(require("cloud." .. args.provider).discover, args)
  return ok and found or nil, not ok and ("provider=%s: %s"):format(args.provider, found) or nil
end

--- The entry without its secrets.
---@param entry string
---@return string
function providers.redact(entry)
  for _, key in ipairs({ "secret_access_key", "session_token" }) do
    local start = entry:match(key .. "=()")
    if start then
      entry = entry:sub(1, start - 1) .. "<redacted>" .. entry:sub((select(2, read_value(entry, start))))
    end
  end
  return entry
end

return providers
