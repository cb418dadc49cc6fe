local EXAMPLES = {
  hcl = [[
# `namespace apply -quota default-quota default` puts it in force.
name        = "default-quota"
description = "Limit the shared default namespace"

# One block for each region. In a limit, 0 is none, and -1 allows nothing.
limit {
  region = "global"

  region_limit {
    cores      = 0
    cpu        = 2500
    memory     = 1000
    memory_max = 1000

    device "nvidia/gpu/1080ti" {
      count = 1
    }

    storage {
      variables    = 1000 # MiB
      host_volumes = "100 GiB"
    }
  }
}
]],
  json = [[
{
  "Name": "default-quota",
  "Description": "Limit the shared default namespace",
  "Limits": [
    {
      "Region": "global",
      "RegionLimit": {
        "Cores": 0,
        "CPU": 2500,
        "MemoryMB": 1000,
        "MemoryMaxMB": 1000,
        "Devices": [{ "Name": "nvidia/gpu/1080ti", "Count": 1 }],
        "Storage": { "VariablesMB": 1000, "HostVolumesMB": 102400 }
      }
    }
  ]
}
]],
}

local command = require("cmd.lib.example")("quota", "spec", EXAMPLES)
local write = assert(command.run)

table.insert(command.flags, { "json", "bool", "The same as -out json." })

function command.run(options, args, cli)
  options.out = options.json and "json" or options.out
  return write(options, args, cli)
end

return command
