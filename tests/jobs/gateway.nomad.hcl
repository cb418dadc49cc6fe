# Never register this with Nomad, which would write its gateways to Consul.
job "gateway" {
  datacenters = ["nowhere"]

  group "gateways" {
    network {
      mode = "bridge"
    }
    service {
      name = "entrance"
      connect {
        gateway {
          proxy {
            envoy_gateway_bind_addresses "all" {
              address = "0.0.0.0"
              port    = 8443
            }
          }
          ingress {
            tls {
              enabled = true
              sds {
                cluster_name  = "certificates"
                cert_resource = "entrance"
              }
            }
            listener {
              port     = 8443
              protocol = "http"
              service {
                name  = "api"
                hosts = ["api.example.com"]
                request_headers {
                  remove = ["Cookie"]
                }
              }
            }
          }
        }
      }
    }
    service {
      name = "exit"
      connect {
        gateway {
          terminating {
            service {
              name = "billing"
            }
          }
        }
      }
    }
  }
}
