--- Gives an allocation a host volume.
---@type client.VolumeProvider
return {
  acquire = function(runner, _, source)
    local volume = (runner.client.node.HostVolumes or {})[source]
    if not volume then
      return nil, ("this node has no host volume %q"):format(source)
    end
    return { path = volume.Path, read_only = volume.ReadOnly }
  end,
}
