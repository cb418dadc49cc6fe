#     drover quota apply examples/quotas/team.hcl
#     drover namespace apply -quota team web
name        = "team"
description = "What one team's namespaces share"

limit {
  region = "global"

  region_limit {
    cpu    = 2000
    memory = 128
    cores  = -1 # none may be set aside

    device "nvidia/gpu" {
      count = 1
    }

    storage {
      variables    = 1
      host_volumes = "10 GiB"
    }
  }
}
