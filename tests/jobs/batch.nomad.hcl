job "batch" {
  type        = "batch"
  datacenters = ["nowhere"]

  periodic {
    crons            = ["0 3 1 1 *"]
    prohibit_overlap = true
    time_zone        = "UTC"
  }
  parameterized {
    payload       = "required"
    meta_required = ["input"]
    meta_optional = ["format"]
  }

  group "work" {
    disconnect {
      stop_on_client_after = "5m"
    }
    network {
      port "metrics" {
        static           = 9100
        ignore_collision = true
      }
    }
    task "convert" {
      driver = "raw_exec"
      config {
        command = "/bin/true"
      }
      dispatch_payload {
        file = "input.json"
      }
      service {
        name                = "convert"
        port                = "metrics"
        address_mode        = "host"
        enable_tag_override = true
        on_update           = "ignore"
        meta {
          stage = "one"
        }
        canary_meta {
          stage = "two"
        }
        tagged_addresses {
          wan = "192.0.2.7"
        }
        weights {
          passing = 5
          warning = 2
        }
        check {
          type           = "script"
          command        = "/bin/true"
          args           = ["now"]
          interval       = "30s"
          timeout        = "5s"
          initial_status = "passing"
          notes          = "Always passes."
        }
        check {
          name                     = "rpc"
          type                     = "grpc"
          grpc_service             = "convert"
          grpc_use_tls             = true
          success_before_passing   = 2
          failures_before_critical = 3
          interval                 = "30s"
          timeout                  = "5s"
        }
      }
    }
  }
}
