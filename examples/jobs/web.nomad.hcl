# A web server on a port that drover chooses.
job "web" {
  update {
    min_healthy_time = "1s"
  }

  group "site" {
    network {
      port "http" {}
    }

    service {
      name     = "web"
      provider = "nomad"
      port     = "http"
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          echo "Hello from $NOMAD_ALLOC_NAME" > local/index.html
          echo "Serving on $NOMAD_ADDR_http"
          exec busybox httpd -f -vv -p "$NOMAD_ADDR_http" -h local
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
