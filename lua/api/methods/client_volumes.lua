--- What servers ask of the node that has a dynamic host volume. Each call can be repeated.
local api = require("api")
require("schema.client_state")

---@param name string
---@param doc string
---@param reply table?
local function declare(name, doc, reply)
  api.method("ClientHostVolume." .. name, {
    doc = doc,
    node_name = "HostVolume." .. name,
    request = {
      { embed = "HostVolumeOrder" },
      { "OwnsName", "bool", doc = "The servers know no other volume of this name on the node." },
    },
    reply = reply,
    allow = "server",
    node = function(request, ctx)
      local volumes = require("client.volumes.dynamic").of(ctx.client)
      return volumes:run(name:lower(), request)
    end,
  })
end

declare("Create", "Has a plugin make a volume.", {
  { "VolumeName", "string" },
  { "VolumeID", "string" },
  { "HostPath", "string" },
  { "CapacityBytes", "int" },
})
declare("Register", "Offers a path as a volume.")
declare("Delete", "Has a plugin delete a volume, and stops offering it.")
