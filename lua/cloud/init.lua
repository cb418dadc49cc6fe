--- What the clouds' modules share. Each of `cloud.aws`, `cloud.azure` and `cloud.gce` can describe
--- this machine, and find others. Their functions raise `cloud.fail`, which `cloud.attempt` catches.
local async = require("async")
local files = require("util.files")
local json = require("json")
local strings = require("util.strings")

local cloud = {}

local FIRMWARE = "/sys/class/dmi/id/"
local MOST_BODY = 32 * 1024 * 1024

--- Which file of the firmware names each cloud, and how.
local SIGNS = {
  aws = { sys_vendor = "^Amazon EC2", bios_version = "amazon" },
  gce = { product_name = "^Google Compute Engine", bios_vendor = "^Google" },
  azure = { chassis_asset_tag = "^7783%-7084%-3265%-9085%-8269%-3286%-77" },
}

---@class cloud.Provider
---@field KEYS string those that a `provider=` entry may have
---@field check fun(args: table<string, string>): string? what is wrong with an entry
---@field discover fun(args: table<string, string>): string[] IP addresses
---@field describe fun(): table<string, string?>, table<string, string> a node's attributes and links

---@param name "aws"|"gce"|"azure"
---@return boolean
function cloud.is_on(name)
  for file, pattern in pairs(SIGNS[name]) do
    if (files.read(FIRMWARE .. file) or ""):find(pattern) then
      return true
    end
  end
  return false
end

local Failure = {}

---@param format string
---@param ... any
---@return any never
function cloud.fail(format, ...)
  error(setmetatable({ format:format(...) }, Failure))
end

---@param name string
---@return string? value nil if it is empty
function cloud.variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

--- Calls `body`. A reply in a shape that it does not expect is a failure too.
---@param body function
---@param ... any
---@return boolean ok, any results_or_problem, any
function cloud.attempt(body, ...)
  local ok, first, second = pcall(body, ...)
  if ok then
    return true, first, second
  elseif first == async.CANCELLED then
    error(first)
  end
  return false, getmetatable(first) == Failure and first[1] or ("unexpected reply: %s"):format(first)
end

---@param verb string
---@param address string a URL
---@param headers table<string, string>?
---@param body string?
---@return integer status, string body
function cloud.request(verb, address, headers, body)
  local status, text =
    require("net.http.fetch")(verb, address, { headers = headers, body = body, most = MOST_BODY })
  return status or cloud.fail("%s", text), text
end

--- As `request`, for the body of a success.
---@param verb string
---@param address string
---@param headers table<string, string>?
---@param body string?
---@return string
function cloud.text(verb, address, headers, body)
  local status, text = cloud.request(verb, address, headers, body)
  if status ~= 200 then
    cloud.fail("%s answered %d: %s", address:match("^[^?]*"), status, text:sub(1, 400):gsub("%s+", " "))
  end
  return text
end

---@param value any
---@return any
local function without_nulls(value)
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = without_nulls(item)
  end
  if value ~= json.null then
    return value
  end
end

---@param text string
---@param source string
---@return table object
function cloud.decode(text, source)
  local value = without_nulls((json.decode(text)))
  if type(value) ~= "table" then
    cloud.fail("%s is not a JSON object", source)
  end
  return value
end

--- As `text`, decoded.
---@param verb string
---@param address string
---@param headers table<string, string>?
---@param body string?
---@return table
function cloud.json(verb, address, headers, body)
  return cloud.decode(cloud.text(verb, address, headers, body), "the reply of " .. address:match("^[^?]*"))
end

--- Trades credentials for an OAuth token.
---@param address string
---@param form table<string, string>
---@return string
function cloud.token(address, form)
  local body = require("net.url").format_query(form):sub(2)
  return cloud.json("POST", address, { ["Content-Type"] = "application/x-www-form-urlencoded" }, body).access_token
end

--- The origin of a cloud's metadata service, which is only ever asked on that cloud.
---@param name "aws"|"gce"|"azure"
---@param variable string that gives another address for it
---@return string
function cloud.metadata(name, variable)
  if not cloud.is_on(name) then
    cloud.fail("the instance's metadata is needed, but this machine's firmware does not name %s", name)
  end
  local origin = strings.trim_end(cloud.variable(variable) or "169.254.169.254", "/")
  return origin:find("://", 1, true) and origin or "http://" .. origin
end

--- The attribute for a tag. One whose name starts with `unique.` is kept out of the node's class.
---@param prefix string
---@param name string
---@return string
function cloud.attribute(prefix, name)
  local rest = name:match("^unique%.(.*)$")
  return rest and "unique." .. prefix .. rest or prefix .. name
end

return cloud
