# Three web servers that read a greeting when they start, and restart one at a time when it changes:
#
#     drover var put -force nomad/jobs/greeter greeting=Hello
job "greeter" {
  group "site" {
    count = 3

    rolling_restart {}

    update {
      max_parallel     = 1
      min_healthy_time = "1s"
    }

    network {
      port "http" {}
    }

    service {
      name     = "greeter"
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

      template {
        destination = "local/greeting"
        data        = "{{ with nomadVar \"nomad/jobs/greeter\" }}{{ .greeting }}{{ end }}"

        wait {
          min = "100ms"
          max = "1s"
        }
      }

      # With an empty greeting there is no page, so the check fails.
      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          rm -f local/index.html
          test -s local/greeting && cp local/greeting local/index.html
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
