--- What a cloud says of this machine. It is asked only if the firmware names it.
local async = require("async")
local cloud = require("cloud")
local duration = require("util.duration")
local tables = require("util.tables")
local logger = require("log").named("client")

local PATIENCE = 2 * duration.SECOND

---@param name "aws"|"gce"|"azure"
---@return client.Fingerprinter
return function(name)
  return function(node)
    if not cloud.is_on(name) then
      return nil
    end
    local in_time, ok, attributes, links = async.timeout(PATIENCE, function()
      return cloud.attempt(require("cloud." .. name).describe)
    end)
    if not ok then
      logger:warn(
        "cannot read the cloud's metadata",
        "cloud",
        name,
        "error",
        in_time and attributes or "timed out"
      )
      return nil
    end
    for attribute, value in pairs(attributes) do
      node.Attributes[attribute] = value ~= "" and tostring(value) or nil
    end
    node.Links = tables.merge(node.Links, links)
  end
end
