--- Errors cross RPC as text alone. This adds an HTTP status to the text, and finds it again.
local errors = {}

errors.DENIED = "Permission denied"
errors.NO_LEADER = "No cluster leader"
errors.NO_REGION = "No path to region"
errors.NO_NODE = "No path to node"
errors.UNSIGNED = "cannot sign a workload identity"

--- The status of a call to a node that was lost meanwhile, so that it may or may not have run.
errors.UNANSWERED = 502

--- Texts that peers recognise, and that so travel without a code.
local KNOWN = {
  { "Permission denied$", 403 },
  { "ACL token not found$", 403 },
  { "Unknown allocation", 404 },
  { "Unknown node", 404 },
  { "No path to node", 404 },
  { "no such file or directory", 404 },
}

---@param message string
---@return integer
local function implied_status(message)
  for _, known in ipairs(KNOWN) do
    if message:find(known[1]) then
      return known[2]
    end
  end
  return 500
end

---@param message string
---@param status integer?
---@return string
function errors.encode(message, status)
  if not status or status == implied_status(message) then
    return message
  end
  return ("RPC Error:: %d,%s"):format(status, message)
end

---@param text string
---@return nil, string message, integer status
function errors.decode(text)
  local code, message = text:match("RPC Error:: ([45]%d%d),(.*)$")
  return nil, message or text, math.tointeger(tonumber(code or "")) or implied_status(text)
end

return errors
