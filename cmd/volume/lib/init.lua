--- What the volume commands share. Each hands over to the half for the volume's type.
local format = require("cmd.lib.format")
local tables = require("util.tables")

local volume = {}

--- In the order in which they are listed.
local HALVES = {
  { type = "host", module = "cmd.volume.lib.host" },
  { type = "csi", module = "cmd.volume.lib.csi" },
}

--- `create` and `register` get a VolumeSpec whose Namespace is set.
---@class cmd.VolumeHalf
---@field title string over its list
---@field examples { hcl: string, json: string }
---@field create fun(cli: cmd.Session, spec: table): integer?
---@field register fun(cli: cmd.Session, spec: table): integer?
---@field delete fun(cli: cmd.Session, prefix: string): integer?
---@field list fun(cli: cmd.Session) prints them all, or what -json or -t asks for
---@field find fun(cli: cmd.Session, prefix: string): table[]?, string? those that it could name; no failure ends the command
---@field show fun(cli: cmd.Session, prefix: string) prints the one that it names

---@param cli cmd.Session
---@param kind string
---@return cmd.VolumeHalf
function volume.half(cli, kind)
  local half = tables.find(HALVES, "type", kind:lower())
  if not half then
    cli:fail('No such volume type "%s"', kind)
  end
  return (require(assert(half).module))
end

---@param cli cmd.Session
---@return cmd.VolumeHalf[]
function volume.halves(cli)
  return tables.map(HALVES, function(half)
    return volume.half(cli, half.type)
  end)
end

--- Reads a volume's file, in HCL or JSON, and moves the client into its namespace.
---@param cli cmd.Session
---@param path string
---@return table spec a VolumeSpec
function volume.read(cli, path)
  local text = require("cmd.lib.input").read(cli, path)
  local spec, errors, warnings = require("hcl.kinds").parse("volume", text, path)
  for _, warning in ipairs(warnings or {}) do
    cli:warn("%s", warning)
  end
  spec = cli:must("Error decoding the volume definition", spec, errors)
  if (spec.Namespace or "") == "" then
    spec.Namespace = cli.client.namespace or "default"
  end
  cli.client.namespace = spec.Namespace
  return spec
end

--- The one volume that a prefix names. Moves the client into its namespace.
---@param cli cmd.Session
---@param prefix string
---@param found table[] those that it could name
---@param field string a volume that has just the prefix in this field wins over the others
---@param table_of fun(cli: cmd.Session, volumes: table[]): string
---@return string id
function volume.choose(cli, prefix, found, field, table_of)
  local exact = tables.filter(found, function(candidate)
    return candidate[field] == prefix
  end)
  found = exact[1] and exact or found
  if not found[1] then
    cli:fail('No volumes with prefix or ID "%s" found', prefix)
  elseif found[2] then
    cli:fail("Prefix matched multiple volumes\n\n%s", table_of(cli, found))
  end
  cli.client.namespace = found[1].Namespace
  return found[1].ID
end

--- Prints how a volume may be used, and by which allocations it is.
---@param cli cmd.Session
---@param shown table a CSIVolume or a HostVolume
function volume.print_use(cli, shown)
  local columns = { { "Access Mode", "AccessMode" }, { "Attachment Mode", "AttachmentMode" } }
  cli:section("Capabilities", format.table(shown.RequestedCapabilities or {}, columns))
  cli:section("Allocations", require("cmd.lib.views.alloc").list(cli, shown.Allocations or {}))
end

volume.ID_FLAG = { "id", "string", "Update the host volume whose ID starts with this." }
volume.OVERRIDE_FLAG = {
  "policy-override",
  "bool",
  "Ask the servers to override soft-mandatory Sentinel policies, if they have any.",
}

return volume
