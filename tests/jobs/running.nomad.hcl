job "running" {
  meta {
    owner = "platform"
  }
  affinity {
    attribute = "${node.class}"
    value     = "large"
  }

  group "app" {
    update {
      min_healthy_time = "10ms"
      health_check     = "task_states"
    }
    spread {
      attribute = "${node.datacenter}"
    }
    network {
      port "http" {}
    }

    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["600"]
      }
      env {
        MODE = "live"
      }
      affinity {
        attribute = "${node.class}"
        value     = "small"
      }
      action "flush" {
        command = "/bin/true"
      }
    }

    task "helper" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["600"]
      }
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
    }
  }
}
