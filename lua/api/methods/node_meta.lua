--- A node's metadata, answered by the node.
local api = require("api")
local json = require("json")

local NODE_ID = { "NodeID", "string", doc = "Else the agent that is asked." }
local REPLY = {
  { "Meta", "map[string]", doc = "What is in force." },
  { "Dynamic", "map[any]", doc = "What was set while it ran; null hides a static key." },
  { "Static", "map[string]", doc = "What its configuration says." },
}

api.method("NodeMeta.Read", {
  doc = "Reads a node's metadata.",
  route = "GET /v1/client/metadata",
  query = { node_id = "NodeID" },
  request = { NODE_ID },
  reply = REPLY,
  allow = { node = "read" },
  node = function(_, ctx)
    return ctx.client.meta:report()
  end,
})

---@param changes table<string, any>
---@return string? problem
local function check(changes)
  for key, value in pairs(changes) do
    if key == "" then
      return "metadata keys must not be empty"
    elseif ("." .. key):gsub("%.[%a_\128-\255][%w_\128-\255-]*", "") ~= "" then
      return ("%q is invalid; metadata keys must be valid dotted hcl identifiers"):format(key)
    elseif type(value) ~= "string" and value ~= json.null then
      return ("the value of %q must be a string, or null to unset it"):format(key)
    end
  end
  return not next(changes) and "missing required Meta object" or nil
end

api.method("NodeMeta.Apply", {
  doc = "Changes a node's metadata. The change outlives a restart of the agent.",
  route = "POST /v1/client/metadata",
  query = { node_id = "NodeID" },
  request = { NODE_ID, { "Meta", "map[any]", doc = "Strings; null unsets a key." } },
  reply = REPLY,
  allow = { node = "write" },
  node = function(request, ctx)
    local problem = check(request.Meta or {})
    if problem then
      return nil, problem, 400
    end
    local ok, failure = ctx.client.meta:apply(request.Meta)
    return ok and ctx.client.meta:report(), failure
  end,
})
