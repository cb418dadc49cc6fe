--- One request to a URL, on a connection of its own.
local async = require("async")
local http = require("net.http.client")

---@class net.Fetch
---@field headers table<string, string>?
---@field body string?
---@field tls net.TlsOptions? for HTTPS; else the system's authorities are trusted
---@field most integer the most bytes of reply

---@param verb string
---@param address string
---@param options net.Fetch
---@return integer? status
---@return string body_or_problem
return function(verb, address, options)
  local origin, target = address:match("^(https?://[^/?]+)(.*)$")
  if not origin then
    return nil, ("%q is not an HTTP or HTTPS URL"):format(address)
  end
  local secure, place = origin:find("^https") ~= nil, origin:match("//(.*)")
  place = place:find(":%d+$") and place or place .. (secure and ":443" or ":80")
  local client = http.new(place, secure and (options.tls or {}) or nil)
  local _ <close> = async.defer(function()
    client:close()
  end)
  local response <close>, problem =
    client:open(verb, target:find("^/") and target or "/" .. target, options.headers, options.body)
  local pieces, size = {}, 0
  while response and not problem do
    local piece
    piece, problem = response:read()
    if not piece then
      break
    end
    pieces[#pieces + 1], size = piece, size + #piece
    problem = size > options.most and "the reply is too large" or nil
  end
  if problem then
    return nil, ("%s: %s"):format(origin, problem)
  end
  return assert(response).status, table.concat(pieces)
end
