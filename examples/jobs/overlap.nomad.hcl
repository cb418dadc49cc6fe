# One copy of a web server, which stays up while its node is drained.
job "overlap" {
  group "site" {
    # Every drain starts the replacement first, and stops this copy when that one is healthy.
    overlap {}

    migrate {
      min_healthy_time = "1s"
    }

    update {
      min_healthy_time = "1s"
    }

    # Time for callers to learn that the old copy is leaving.
    shutdown_delay = "3s"

    network {
      port "http" {}
    }

    service {
      name     = "overlap"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "1s"
      }
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          echo "Hello from $NOMAD_ALLOC_ID" > local/index.html
          exec busybox httpd -f -p "$NOMAD_ADDR_http" -h local
        SCRIPT
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
