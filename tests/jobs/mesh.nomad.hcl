job "mesh" {
  datacenters = ["nowhere"]

  group "api" {
    consul {
      cluster = "default"
    }
    network {
      mode = "bridge"
      port "checks" {}
    }
    service {
      name = "api"
      port = "9090"
      connect {
        sidecar_service {
          tags = ["proxy"]
          proxy {
            local_service_port = 9090
            upstreams {
              destination_name = "database"
              local_bind_port  = 5432
              mesh_gateway {
                mode = "local"
              }
            }
            expose {
              path {
                path            = "/health"
                protocol        = "http"
                local_path_port = 9090
                listener_port   = "checks"
              }
            }
            transparent_proxy {
              uid                   = "101"
              exclude_inbound_ports = ["22"]
            }
          }
        }
        sidecar_task {
          driver = "docker"
          resources {
            cpu = 50
          }
        }
      }
    }
    task "api" {
      driver = "docker"
      config {
        image = "example/api:1"
      }
      scaling "cpu" {
        max = 900
      }
    }
  }
}
