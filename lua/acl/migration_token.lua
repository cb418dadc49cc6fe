local blake2b = require("util.blake2b")
local crypto = require("core.crypto")

--- What lets another node copy an allocation's disk. The servers and that allocation's node can make it.
---@param alloc_id string
---@param node_secret string
---@return string
return function(alloc_id, node_secret)
  local key = #node_secret > 64 and blake2b(node_secret, "") or node_secret
  return (crypto.to_base64(blake2b(alloc_id, key)):gsub("[+/]", { ["+"] = "-", ["/"] = "_" }))
end
