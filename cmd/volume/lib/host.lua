--- The volume commands, for dynamic host volumes.
local format = require("cmd.lib.format")
local shared = require("cmd.volume.lib")
local tables = require("util.tables")

---@class cmd.HostVolumes: cmd.VolumeHalf
local host = { title = "Dynamic Host Volumes", examples = {} }

host.examples.hcl = [[
type      = "host"
name      = "database" # what a job gives as its volume's source
plugin_id = "mkdir"

# Without these, any node that has the plugin will do.
# node_pool = "default"
# node_id   = "..."
constraint {
  attribute = "${attr.kernel.name}"
  value     = "linux"
}

# For plugins that can limit a volume's size; mkdir cannot.
capacity_min = "10GiB"
capacity_max = "20GiB"

# A job must ask for one of these.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
capability {
  access_mode     = "single-node-reader-only"
  attachment_mode = "file-system"
}

# Passed to the plugin. mkdir takes mode, uid and gid.
parameters {
  mode = "0700"
}

# `volume register` needs node_id and this, and no plugin.
# host_path = "/srv/database"
]]

host.examples.json = [[
{
  "type": "host",
  "name": "database",
  "plugin_id": "mkdir",
  "capacity_min": "10GiB",
  "capacity_max": "20GiB",
  "capability": [
    { "access_mode": "single-node-writer", "attachment_mode": "file-system" },
    { "access_mode": "single-node-reader-only", "attachment_mode": "file-system" }
  ],
  "parameters": [{ "mode": "0700" }]
}
]]

---@param cli cmd.Session
---@param volumes table[]
---@return string
local function table_of(cli, volumes)
  table.sort(volumes, function(a, b)
    return a.ID < b.ID
  end)
  return format.table(volumes, {
    cli:id_column("ID", "ID"),
    { "Name", "Name" },
    { "Namespace", "Namespace" },
    { "Plugin ID", "PluginID" },
    cli:id_column("Node ID", "NodeID"),
    { "Node Pool", "NodePool" },
    { "State", "State" },
  })
end

---@param cli cmd.Session
---@param prefix string of an ID or of a name
---@return table[]?, string?
function host.find(cli, prefix)
  return cli.client.HostVolume.List({ Prefix = prefix })
end

--- A whole name wins over longer ones. A whole ID needs no right to list.
---@param cli cmd.Session
---@param prefix string
---@return string id
local function resolve(cli, prefix)
  if prefix == "" then
    cli:misuse("The volume's ID is empty")
  elseif require("util.uuid").is_valid(prefix) and cli.client.namespace ~= "*" then
    return prefix
  end
  local found = cli:must("Error listing host volumes", host.find(cli, prefix))
  return shared.choose(cli, prefix, found, "Name", table_of)
end

---@param cli cmd.Session
---@param spec table a VolumeSpec
---@return table
local function request_of(cli, spec)
  local volume = tables.merge(spec, {
    RequestedCapacityMinBytes = spec.RequestedCapacityMin,
    RequestedCapacityMaxBytes = spec.RequestedCapacityMax,
    CapacityBytes = spec.Capacity,
  })
  if (cli.options.id or "") ~= "" then
    volume.ID = resolve(cli, cli.options.id)
    if (spec.ID or "") ~= "" and spec.ID ~= volume.ID then
      cli:fail('The file has the ID "%s", but -id names "%s"', spec.ID, volume.ID)
    end
  end
  return { Volume = volume, PolicyOverride = cli.options.policy_override }
end

---@param cli cmd.Session
---@param volume table
local function monitor(cli, volume)
  local function say(text, ...)
    cli:say("==> %s: " .. text, format.time(require("core.sys").now()), ...)
  end
  say('Monitoring volume "%s"...', cli:id(volume.ID))
  local index = 0
  while volume.State == "pending" do
    local meta
    volume, meta = cli.client.HostVolume.Get({ ID = volume.ID, MinQueryIndex = index })
    volume = cli:must("Error querying the volume", volume, meta)
    index = meta.Index
  end
  if volume.State ~= "ready" then
    cli:fail('Volume "%s" is %s', volume.Name, volume.State)
  end
  say('Volume "%s" ready', volume.Name)
end

---@param cli cmd.Session
---@param spec table
function host.create(cli, spec)
  local volume = cli:must("Error creating volume", cli.client.HostVolume.Create(request_of(cli, spec))).Volume
  cli:say("%sCreated host volume %s with ID %s", cli.options.detach and "" or "==> ", volume.Name, volume.ID)
  if not cli.options.detach then
    monitor(cli, volume)
  end
end

---@param cli cmd.Session
---@param spec table
function host.register(cli, spec)
  local reply = cli:must("Error registering volume", cli.client.HostVolume.Register(request_of(cli, spec)))
  cli:say("Registered host volume %s with ID %s", reply.Volume.Name, reply.Volume.ID)
end

---@param cli cmd.Session
---@param prefix string
function host.delete(cli, prefix)
  if (cli.options.secret or {})[1] then
    cli:misuse("-secret is only for CSI volumes")
  end
  local id = resolve(cli, prefix)
  cli:must(
    "Error deleting volume",
    cli.client.HostVolume.Delete({ VolumeID = id, Force = cli.options.force })
  )
  cli:say('Successfully deleted volume "%s"!', id)
end

---@param cli cmd.Session
function host.list(cli)
  local node = cli.options.node or ""
  node = node ~= ""
      and not require("util.uuid").is_valid(node)
      and require("cmd.lib.resolve").node(cli, node).ID
    or node
  local volumes = cli:must(
    "Error querying host volumes",
    cli.client.HostVolume.List({ NodeID = node, NodePool = cli.options.node_pool })
  )
  if not cli:formatted("[]HostVolumeStub", volumes) then
    cli:say(volumes[1] and table_of(cli, volumes) or "No dynamic host volumes")
  end
end

---@param cli cmd.Session
---@param prefix string
function host.show(cli, prefix)
  local volume =
    cli:must("Error querying host volume", cli.client.HostVolume.Get({ ID = resolve(cli, prefix) }))
  if cli:formatted("HostVolume", volume) then
    return
  end
  cli:say(format.pairs({
    { "ID", volume.ID },
    { "Name", volume.Name },
    { "Namespace", volume.Namespace },
    { "Plugin ID", volume.PluginID },
    { "Node ID", volume.NodeID },
    { "Node Pool", volume.NodePool },
    { "Capacity", format.bytes(volume.CapacityBytes) },
    { "State", volume.State },
    { "Host Path", volume.HostPath },
  }))
  if not cli.options.short then
    shared.print_use(cli, volume)
  end
end

--- A table of claims.
---@param cli cmd.Session
---@param claims table[]
---@return string
function host.claims(cli, claims)
  return format.table(claims, {
    cli:id_column("ID", "ID"),
    { "Namespace", "Namespace" },
    { "Job ID", "JobID" },
    cli:id_column("Volume ID", "VolumeID"),
    { "Volume Name", "VolumeName" },
  })
end

return host
