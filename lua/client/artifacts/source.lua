--- Reads an artifact's address: `[KIND::]URL[//SUBDIRECTORY][?OPTIONS]`.
local tables = require("util.tables")
local url = require("net.url")

local source = {}

local KINDS = { http = "http", https = "http", git = "git", s3 = "s3", gcs = "gcs" }
local GIT_HOSTS = tables.set({ "github.com", "gitlab.com", "bitbucket.org" })

---@class artifacts.Url
---@field scheme string
---@field user string? with its password, still escaped
---@field host string with its port
---@field path string still escaped
---@field query string as it was given, without the "?"

---@class artifacts.Source: artifacts.Url
---@field kind "http"|"git"|"s3"|"gcs"
---@field subdirectory string?
---@field options table<string, string> the whole query

---@param text string
---@return artifacts.Url?
function source.split(text)
  local scheme, authority, path, query = text:match("^(%a[%w+.-]*)://([^/?#]*)([^?#]*)%??([^#]*)")
  if not scheme or text:find("%c") then
    return nil
  end
  local function escape(part)
    return (part:gsub('[ "<>\128-\255]', url.escape))
  end
  local user, host = authority:match("^(.*)@(.*)$")
  return {
    scheme = scheme:lower(),
    user = user,
    host = host or authority,
    path = escape(path),
    query = escape(query),
  }
end

--- Completes the short forms, which have no scheme.
---@param text string
---@return string? kind, string address
local function complete(text)
  local host, path = text:match("^([%w.-]+)/(.*)$")
  local login, repository = text:match("^([%w._-]+@[%w.-]+):/?(.*)$")
  if login then
    return "git", ("ssh://%s/%s"):format(login, repository)
  elseif GIT_HOSTS[host] then
    local owner, name, rest = path:match("^([^/]+)/([^/?]+)(.*)$")
    if owner and host ~= "gitlab.com" then
      path = ("%s/%s.git%s"):format(owner, name:gsub("%.git$", ""), (rest:gsub("^/+", "//")))
    end
    return "git", ("https://%s/%s"):format(host, path)
  end
  local kind = host and (host:find("%.amazonaws%.com$") and "s3" or host:find("%.googleapis%.com$") and "gcs")
  return kind or nil, kind and "https://" .. text or text
end

--- Removes an option, so that it is not sent to the server.
---@param parsed artifacts.Source
---@param name string
---@return string? value nil if it is empty
function source.take(parsed, name)
  parsed.query = ("&" .. parsed.query):gsub("&" .. name .. "=[^&]*", ""):sub(2)
  return parsed.options[name] ~= "" and parsed.options[name] or nil
end

--- The address without what may be secret.
---@param text string
---@return string
function source.redact(text)
  return (text:gsub("%?.*", ""):gsub("://[^/]*@", "://"))
end

---@param text string
---@param options table<string, string>?
---@return artifacts.Source?, string?
function source.parse(text, options)
  local forced, rest = text:match("^(%w+)::(.*)$")
  local detected, address = complete(rest or text)
  local parsed = source.split(address) --[[@as artifacts.Source?]]
  if not parsed then
    return nil, "it is not a URL"
  end
  parsed.kind = KINDS[forced or detected or parsed.scheme]
  if not parsed.kind or parsed.scheme == "file" then
    return nil,
      ("download not supported for scheme %q"):format(parsed.kind and "file" or forced or parsed.scheme)
  end
  local path, subdirectory = parsed.path:match("^(.-)//+(.*)$")
  parsed.path, parsed.subdirectory = path or parsed.path, subdirectory and url.unescape(subdirectory)
  parsed.query = (parsed.query .. "&" .. url.format_query(options):sub(2)):gsub("^&", ""):gsub("&$", "")
  local given, problem = url.parse_query(parsed.query)
  if not given or not url.unescape(parsed.path) then
    return nil, problem and "its query has a bad escape" or "its path has a bad escape"
  end
  parsed.options = tables.merge(given, options)
  return parsed
end

return source
