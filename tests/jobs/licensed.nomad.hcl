# Nomad reads these blocks, but registers them only with Vault or an enterprise licence.
job "licensed" {
  datacenters = ["nowhere"]

  vault {
    role = "reader"
  }
  multiregion {
    strategy {
      max_parallel = 1
    }
    region "global" {
      count = 2
    }
  }

  task "office" {
    driver = "raw_exec"
    config {
      command = "/bin/true"
    }
    resources {
      cores = 2
      numa {
        affinity = "prefer"
      }
    }
    schedule {
      cron {
        start = "0 8 * * * *"
        end   = "0 18"
      }
    }
  }
}
