local volume = require("cmd.volume.lib")

---@param cli cmd.Session
---@param halves cmd.VolumeHalf[]
local function list(cli, halves)
  local plain = not cli.options.json and (cli.options.t or "") == ""
  for position, half in ipairs(halves) do
    if plain then
      cli:say("%s%s", position > 1 and "\n" or "", require("cmd.lib.format").bold(half.title))
    end
    half.list(cli)
  end
end

--- The first type that has such a volume.
---@param cli cmd.Session
---@param prefix string
---@return cmd.VolumeHalf
local function half_with(cli, prefix)
  local failure
  for _, half in ipairs(volume.halves(cli)) do
    local found, problem = half.find(cli, prefix)
    if found and found[1] then
      return half
    end
    failure = failure or not found and problem
  end
  cli:must("Error querying volumes", not failure or nil, failure)
  return cli:fail('No volumes with prefix or ID "%s" found', prefix) --[[@as cmd.VolumeHalf]]
end

---@type cmd.Command
return {
  summary = "List volumes, or show one",
  usage = "[<volume>]",
  flags = {
    { "type", "string", "Look only at volumes of this type.", default = "", value = "csi|host" },
    { "node", "string", "List only the host volumes of this node." },
    { "node-pool", "string", "List only the host volumes in this node pool." },
    { "plugin_id", "string", "List only the CSI volumes of this plugin." },
    { "short", "bool", "Leave out the allocations." },
    "verbose",
    "json",
    "t",
  },
  run = function(options, args, cli)
    local half = options.type ~= "" and volume.half(cli, options.type)
    if args[1] then
      return (half or half_with(cli, args[1])).show(cli, args[1])
    end
    list(cli, half and { half } or volume.halves(cli))
  end,
}
