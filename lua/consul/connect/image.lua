--- Puts the version of Envoy that Consul prefers in the image of a proxy or a gateway.
local connect = require("consul.connect")
local tables = require("util.tables")

local VERSION = "%${NOMAD_envoy_version}"

--- For a Consul that does not say which versions it supports. The official image of that one is pinned.
local OLD_VERSION = "1.11.2"
local PINNED = {
  ["docker.io/envoyproxy/envoy:v1.11.2"] = "docker.io/envoyproxy/envoy:v1.11.2"
    .. "@sha256:a7769160c9c1a55bb8d07a3b71ce5d64f72b1f665f10d81aa1581bc3cf850d09",
}

---@param agent table the reply of /v1/agent/self
---@return string? version nil if it is malformed
local function preferred(agent)
  local supported = ((agent.xDS or {}).SupportedProxies or {}).envoy or {}
  return (supported[1] or OLD_VERSION):match("^v?(%d[%w.+-]*)$")
end

---@param member connect.Member
---@return string? image nil if the task's own needs no version
return function(member)
  local task = member.task
  local image = (task.definition.Config or {}).image
  if type(image) ~= "string" then
    return nil
  end
  image = image:gsub("%${([%w_.-]+)}", tables.merge(task:environment(), task:values()))
  if not image:find(VERSION) then
    return nil
  end
  local reply = connect.persist(member, "ask Consul for Envoy's version", function()
    return member.cluster:call("GET", "agent/self", { shape = preferred })
  end)
  image = image:gsub(VERSION, assert(preferred(reply.value)))
  return PINNED[image] or image
end
