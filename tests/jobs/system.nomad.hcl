job "system" {
  type        = "system"
  datacenters = ["nowhere"]

  group "storage" {
    task "plugin" {
      driver = "docker"
      config {
        image = "example/plugin:1"
        mount {
          type   = "bind"
          target = "/host"
        }
      }
      csi_plugin {
        id   = "disks"
        type = "node"
      }
      resources {
        network {
          mbits = 10
          port "old" {}
        }
      }
    }
  }
}
