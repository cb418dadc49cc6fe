--- Finds the credentials for a registry, in a Docker configuration file or through a credential helper.
--- Each function returns what X-Registry-Auth carries, nothing if there are none, or `nil, problem`.
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local engines = require("drivers.container.engine")
local files = require("util.files")
local json = require("json")
local process = require("process")
local tables = require("util.tables")

local credentials = {}

local HELPER_PATIENCE = duration.MINUTE
local HUB_ADDRESS = "https://index.docker.io/v1/"
local HUB_NAMES = tables.set({ "docker.io", "index.docker.io", "registry-1.docker.io" })

---@param address string a host, or a URL
---@return string
local function canonical(address)
  local host = address:gsub("^%a+://", ""):match("^[^/]*")
  return HUB_NAMES[host] and HUB_ADDRESS or host
end

---@param entries any
---@param registry string
---@return any
local function entry_for(entries, registry)
  for address, entry in tables.sorted(type(entries) == "table" and entries or nil) do
    if canonical(tostring(address)) == canonical(registry) then
      return entry
    end
  end
end

---@param helper string
---@param registry string
---@return table?, string?
function credentials.from_helper(helper, registry)
  local program = "docker-credential-" .. helper
  local in_time, result, problem = async.timeout(HELPER_PATIENCE, function()
    return process.run({ program, "get" }, { stdin = canonical(registry) })
  end)
  if not result then
    return nil, ("%s: %s"):format(program, in_time and problem or "it did not finish")
  elseif result.code ~= 0 and result.stdout:find("credentials not found", 1, true) then
    return nil
  elseif result.code ~= 0 then
    return nil, ("%s exited with %d: %s"):format(program, result.code, result.stderr:match("[^\n]*"))
  end
  local reply = engines.decode(result.stdout)
  if type(reply.Secret) ~= "string" then
    return nil, program .. " did not print JSON with a Secret"
  elseif reply.Username == "<token>" then
    return { identitytoken = reply.Secret, serveraddress = canonical(registry) }
  end
  return { username = reply.Username, password = reply.Secret, serveraddress = canonical(registry) }
end

---@param path string
---@param registry string
---@return table?, string?
function credentials.from_file(path, registry)
  local text, problem = files.read(path)
  text = text and files.without_mark(text)
  if not text or type(json.decode(text)) ~= "table" then
    return nil, problem or path .. " is not a JSON object"
  end
  local content = engines.decode(text)
  local entry = entry_for(content.auths, registry)
  entry = type(entry) == "table" and entry or {}
  local username, password = entry.username, entry.password
  if type(entry.auth) == "string" and entry.auth ~= "" then
    username, password = (crypto.from_base64(entry.auth) or ""):match("^([^:]*):(.*)$")
    if not username then
      return nil, ("%s: the entry for %s is not USER:PASSWORD in base64"):format(path, registry)
    end
  end
  if username or entry.identitytoken or entry.registrytoken then
    return {
      username = username,
      password = password,
      identitytoken = entry.identitytoken,
      registrytoken = entry.registrytoken,
      serveraddress = canonical(registry),
    }
  end
  local helper = entry_for(content.credHelpers, registry) or content.credsStore
  if type(helper) == "string" and helper ~= "" then
    return credentials.from_helper(helper, registry)
  end
end

--- The task's own come first, then the operator's file, then the operator's helper.
---@param own table? the task's `auth` block
---@param sources { config: string?, helper: string? }
---@param registry string
---@return table?, string?
function credentials.find(own, sources, registry)
  if own and (own.username or "") .. (own.password or "") ~= "" then
    return {
      username = own.username,
      password = own.password,
      email = own.email,
      serveraddress = own.server_address,
    }
  end
  local found, problem
  if (sources.config or "") ~= "" then
    found, problem = credentials.from_file(sources.config, registry)
  end
  if not found and not problem and (sources.helper or "") ~= "" then
    return credentials.from_helper(sources.helper, registry)
  end
  return found, problem
end

return credentials
