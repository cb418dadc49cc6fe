--- The volume commands, for CSI volumes.
local format = require("cmd.lib.format")
local shared = require("cmd.volume.lib")
local tables = require("util.tables")

local FORBIDDEN = 403
local EXTERNAL_PAGE = 30

---@class cmd.CSIVolumes: cmd.VolumeHalf
local csi = { title = "Container Storage Interface", examples = {} }

csi.examples.hcl = [[
type      = "csi"
id        = "database" # what a job gives as its volume's source
name      = "database" # what the storage provider calls it
plugin_id = "storage"

# `volume register` needs this, and `volume create` finds it out.
# external_id = "vol-0123"

# `volume create` can start from one of these.
# snapshot_id = "snap-0123"
# clone_id    = "vol-0123"

# Raise the minimum later to expand the volume.
capacity_min = "10GiB"
capacity_max = "20GiB"

# A job must ask for one of these.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

mount_options {
  fs_type     = "ext4"
  mount_flags = ["noatime"]
}

# Where the volume must be within reach. The plugin names the segments.
# topology_request {
#   required {
#     topology { segments { zone = "a" } }
#   }
# }

# Both are passed to the plugin. The secrets are never shown again.
# parameters { tier = "fast" }
# secrets { password = "..." }
]]

csi.examples.json = [[
{
  "type": "csi",
  "id": "database",
  "name": "database",
  "plugin_id": "storage",
  "capacity_min": "10GiB",
  "capacity_max": "20GiB",
  "capability": [{ "access_mode": "single-node-writer", "attachment_mode": "file-system" }],
  "mount_options": { "fs_type": "ext4", "mount_flags": ["noatime"] }
}
]]

---@param _ cmd.Session
---@param volumes table[]
---@return string
local function table_of(_, volumes)
  return format.table(volumes, {
    { "ID", "ID" },
    { "Name", "Name" },
    { "Namespace", "Namespace" },
    { "Plugin ID", "PluginID" },
    { "Schedulable", "Schedulable" },
    { "Access Mode", "AccessMode" },
  })
end

---@param cli cmd.Session
---@param prefix string
---@return table[]?, string?, integer?
function csi.find(cli, prefix)
  return cli.client.CSIVolume.List({ Prefix = prefix })
end

--- The ID that a prefix names. A whole one wins over longer ones, and needs no right to list.
---@param cli cmd.Session
---@param prefix string
---@return string
function csi.resolve(cli, prefix)
  if prefix == "" then
    cli:misuse("The volume's ID is empty")
  end
  local found, problem, status = csi.find(cli, prefix)
  if status == FORBIDDEN then
    return prefix
  end
  found = cli:must("Error listing volumes", found, problem)
  return shared.choose(cli, prefix, found, "ID", table_of)
end

csi.SECRET_FLAG = { "secret", "list", "A secret for the plugin.", value = "key=value" }

--- What `-secret` gives. A mistake in one is reported without showing it.
---@param cli cmd.Session
---@return table<string, string>
function csi.secrets(cli)
  for _, word in ipairs(cli.options.secret) do
    if not word:find("^[^=]+=") then
      cli:misuse("A secret must be given as key=value")
    end
  end
  return require("cmd.lib.input").pairs(cli, cli.options.secret)
end

---@param cli cmd.Session
---@param spec table a VolumeSpec
---@return table
local function request_of(cli, spec)
  if (cli.options.id or "") ~= "" then
    cli:misuse("-id is only for host volumes")
  elseif (spec.ID or "") == "" then
    cli:fail("The volume's file has no id")
  end
  local places = spec.RequestedTopologies
  local volume = tables.merge(spec, {
    RequestedTopologies = places and {
      Required = places.Required and places.Required.Topologies,
      Preferred = places.Preferred and places.Preferred.Topologies,
    },
  })
  return { VolumeID = spec.ID, Volumes = { volume }, PolicyOverride = cli.options.policy_override }
end

---@param cli cmd.Session
---@param spec table
function csi.create(cli, spec)
  local reply = cli:must("Error creating volume", cli.client.CSIVolume.Create(request_of(cli, spec)))
  for _, volume in ipairs(reply.Volumes or {}) do
    cli:say("Created external volume %s with ID %s", volume.ExternalID, volume.ID)
  end
end

---@param cli cmd.Session
---@param spec table
function csi.register(cli, spec)
  cli:must("Error registering volume", cli.client.CSIVolume.Register(request_of(cli, spec)))
  cli:say('Volume "%s" registered', spec.ID)
end

---@param cli cmd.Session
---@param prefix string
function csi.delete(cli, prefix)
  if cli.options.force then
    cli:misuse("-force is only for host volumes; see 'volume deregister -force'")
  end
  local secrets = csi.secrets(cli)
  local id = csi.resolve(cli, prefix)
  cli:must("Error deleting volume", cli.client.CSIVolume.Delete({ VolumeID = id, Secrets = secrets }))
  cli:say('Successfully deleted volume "%s"!', id)
end

--- What each plugin's storage provider has, whether or not it is registered.
---@param cli cmd.Session
local function list_external(cli)
  local id = cli.options.plugin_id or ""
  local plugins = id ~= "" and { { ID = id, ControllerRequired = true } }
    or cli:must("Error querying CSI plugins", cli.client.CSIPlugin.List())
  for _, plugin in ipairs(plugins) do
    local rows = { { "External ID", "Condition", "Nodes" } }
    local token = plugin.ControllerRequired and "" or nil ---@type string?
    while token do
      local page, problem = cli.client.CSIVolume.ListExternal({
        PluginID = plugin.ID,
        PerPage = EXTERNAL_PAGE,
        NextToken = token,
      })
      if not page then
        cli:warn('Error querying the external volumes of plugin "%s": %s', plugin.ID, problem)
      end
      for _, volume in ipairs(page and page.Volumes or {}) do
        local condition = volume.IsAbnormal and ("Abnormal (%s)"):format(volume.Status) or "OK"
        rows[#rows + 1] =
          { volume.ExternalID, condition, table.concat(volume.PublishedExternalNodeIDs or {}, ",") }
      end
      token = page and page.NextToken ~= "" and page.NextToken ~= token and page.NextToken or nil
    end
    if rows[2] then
      cli:say("\n%s", format.columns(rows))
    end
  end
end

---@param cli cmd.Session
function csi.list(cli)
  local volumes =
    cli:must("Error querying CSI volumes", cli.client.CSIVolume.List({ PluginID = cli.options.plugin_id }))
  if not cli:formatted("[]CSIVolumeListStub", volumes) then
    cli:say(volumes[1] and table_of(cli, volumes) or "No CSI volumes")
    if cli.options.verbose then
      list_external(cli)
    end
  end
end

---@param topology table a CSITopology
---@return string
function csi.segments(topology)
  return table.concat(
    tables.map(tables.keys(topology.Segments), function(name)
      return name .. "=" .. topology.Segments[name]
    end),
    ", "
  )
end

---@param options table? CSIMountOptions
---@return string
function csi.mount_options(options)
  local parts = {}
  parts[#parts + 1] = options and options.FSType ~= "" and "fs_type: " .. options.FSType or nil
  parts[#parts + 1] = options
      and (options.MountFlags or {})[1]
      and "flags: " .. table.concat(options.MountFlags, ", ")
    or nil
  return table.concat(parts, " ")
end

--- Widens the table of a task's mounts with what the caller may read of their volumes.
---@param cli cmd.Session
---@param namespace string
---@param rows table[] after the heading, each has the ID, whether it is read-only, and its `label`
---@return table[]
function csi.mounts(cli, namespace, rows)
  local wide = { { "Name", "ID", "Plugin", "Provider", "Schedulable", "Read Only", "Mount Options" } }
  for position = 2, #rows do
    local id, read_only = table.unpack(rows[position])
    local volume = cli.client.CSIVolume.Get({ ID = id, Namespace = namespace })
      or { PluginID = "", Provider = "", Schedulable = "" }
    local options = csi.mount_options(volume.MountOptions)
    wide[position] =
      { rows[position].label, id, volume.PluginID, volume.Provider, volume.Schedulable, read_only, options }
  end
  return wide
end

---@param cli cmd.Session
---@param volume table
local function print_details(cli, volume)
  local rows = { { "Topology", "Segments" } }
  for position, topology in tables.sorted(volume.Topologies) do
    rows[#rows + 1] = type(topology) == "table" and { ("%02d"):format(position - 1), csi.segments(topology) }
      or nil
  end
  if rows[2] then
    cli:section("Topologies", format.columns(rows))
  end
  shared.print_use(cli, volume)
  if volume.Claims then
    -- stylua: ignore
    cli:section("Claims", format.table(volume.Claims, {
      cli:id_column("Alloc ID", "AllocationID"),
      cli:id_column("Node ID", "NodeID"),
      { "Mode", function(claim) return claim.Mode == 0 and "read" or "write" end },
      { "State", "State" },
    }))
  end
end

---@param cli cmd.Session
---@param prefix string
function csi.show(cli, prefix)
  local volume =
    cli:must("Error querying volume", cli.client.CSIVolume.Get({ ID = csi.resolve(cli, prefix) }))
  if cli:formatted("CSIVolume", volume) then
    return
  end
  cli:say(format.pairs({
    { "ID", volume.ID },
    { "Name", volume.Name },
    { "Namespace", volume.Namespace },
    { "External ID", volume.ExternalID },
    { "Plugin ID", volume.PluginID },
    { "Provider", volume.Provider },
    { "Version", volume.ProviderVersion },
    { "Capacity", format.bytes(volume.Capacity) },
    { "Schedulable", volume.Schedulable },
    { "Controllers Healthy", volume.ControllersHealthy },
    { "Controllers Expected", volume.ControllersExpected },
    { "Nodes Healthy", volume.NodesHealthy },
    { "Nodes Expected", volume.NodesExpected },
    { "Access Mode", volume.AccessMode },
    { "Attachment Mode", volume.AttachmentMode },
    { "Mount Options", csi.mount_options(volume.MountOptions) },
  }))
  if not cli.options.short then
    print_details(cli, volume)
  end
end

---@param cli cmd.Session
---@param snapshots table[]
---@return string
function csi.snapshots(cli, snapshots)
  local function id(field)
    return function(snapshot)
      return cli.options.verbose and snapshot[field] or snapshot[field]:sub(1, 12)
    end
  end
  -- stylua: ignore
  return format.table(snapshots, {
    { "Snapshot ID", "ID" },
    { "Volume ID", id("ExternalSourceVolumeID") },
    { "Size", function(snapshot) return format.bytes(snapshot.SizeBytes) end },
    { "Create Time", function(snapshot) return format.time(snapshot.CreateTime * 1000000000) end },
    { "Ready?", "IsReady" },
  })
end

return csi
