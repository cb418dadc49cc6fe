--- The connection of a webhook. `policies/sinks/webhook.lua` says what is sent over it.
local async = require("async")
local duration = require("util.duration")
local tables = require("util.tables")

local webhook = {}

local MOST_REPLY = 64 * 1024

---@param url string
---@return { address: string, secure: boolean, target: string }?, string?
function webhook.split_url(url)
  local secure, host, target = url:match("^http(s?)://([%w.:%[%]_-]+)([!-~]*)$")
  local name, port = (host or ""):match("^(.-):(%d+)$")
  local number = tonumber(port or 80)
  if not host or target:find("^[^/?]") or target:find("#") or name == "" or number < 1 or number > 65535 then
    return nil,
      "URL must be an http or https URL with no spaces, fragment or user; give credentials as a header"
  end
  return {
    address = port and host or host .. (secure == "s" and ":443" or ":80"),
    secure = secure == "s",
    target = target:find("^/") and target or "/" .. target,
  }
end

---@param client net.HttpClient
---@param target string
---@param headers table<string, string>
---@param body string
---@return { status: integer, body: string }?, string?
local function post(client, target, headers, body)
  local response <close>, problem = client:open("POST", target, headers, body)
  if not response then
    -- Many services keep their secret in the path, and this text is logged and listed.
    return nil, (tostring(problem):gsub("^POST %S*: ", ""))
  end
  local reply = ""
  repeat
    local piece = response:read()
    reply = reply .. (piece or "")
  until not piece or #reply > MOST_REPLY
  return { status = response.status, body = reply }
end

---@param sink table
---@return sinks.Outlet
function webhook.open(sink)
  local place = assert(webhook.split_url(sink.URL))
  local material = sink.CACert ~= "" and assert(require("tls.registry").trusting(sink.CACert)) or nil
  local client =
    require("net.http.client").new(place.address, place.secure and { material = material } or nil)
  local members = { config = { url = sink.URL, secret = sink.Secret } }
  function members.http(_, request)
    local headers = tables.merge(sink.Headers, request.headers)
    local in_time, response, problem = async.timeout(sink.Timeout, function()
      return post(client, place.target, headers, request.body)
    end)
    return response, in_time and problem or ("no answer within %s"):format(duration.format(sink.Timeout))
  end
  return {
    deliver = require("server.sinks.built_in")(sink, members),
    close = function()
      client:close()
    end,
  }
end

return webhook
