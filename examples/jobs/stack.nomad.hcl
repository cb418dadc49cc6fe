# Three copies of a Docker service, each in its own bridge network, behind nginx. nginx's configuration
# follows the service catalogue, so an update loses no request:
#
#   drover job run stack.nomad.hcl
#   drover job run -var release=2 stack.nomad.hcl
#   curl http://NODE:8080/
#
# The node needs Docker, the CNI plugins (docs/networking.md) and nginx.

variable "image" {
  default = "busybox:1"
}

variable "release" {
  default = "1"
}

job "stack" {
  group "app" {
    count = 3

    # A copy leaves the catalogue, and goes on serving for this long while the proxy catches up.
    shutdown_delay = "2s"

    update {
      max_parallel     = 1
      min_healthy_time = "1s"
      auto_revert      = true
    }

    network {
      mode = "bridge"
      port "http" {
        to = 8000
      }
    }

    service {
      provider = "nomad"
      name     = "app"
      port     = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "app" {
      driver = "docker"

      config {
        image   = var.image
        command = "httpd"
        args    = ["-f", "-p", "8000", "-h", "/local"]
        init    = true
      }

      template {
        destination = "local/index.html"
        data        = "release ${var.release}, copy {{ env \"NOMAD_ALLOC_INDEX\" }}\n"
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }

  group "proxy" {
    network {
      port "http" {
        static = 8080
      }
    }

    task "nginx" {
      driver      = "exec"
      kill_signal = "SIGQUIT"

      config {
        command = "/usr/sbin/nginx"
        args    = ["-e", "stderr", "-p", "/local", "-c", "nginx.conf"]
      }

      template {
        destination   = "local/nginx.conf"
        change_mode   = "signal"
        change_signal = "SIGHUP"
        splay         = "0s"

        wait {
          min = "50ms"
          max = "200ms"
        }

        # A copy is in the catalogue a little before it listens. nginx then tries the next.
        data = <<-EOT
          daemon off;
          pid nginx.pid;
          events {}
          http {
            access_log off;
            client_body_temp_path body;
            proxy_temp_path proxy;
            fastcgi_temp_path fastcgi;
            scgi_temp_path scgi;
            uwsgi_temp_path uwsgi;

            upstream app {
              {{- range nomadService "app" }}
              server {{ .Address }}:{{ .Port }} max_fails=0;
              {{- else }}
              server 127.0.0.1:1 down;
              {{- end }}
            }
            server {
              listen {{ env "NOMAD_ADDR_http" }};
              location / {
                proxy_pass http://app;
                proxy_connect_timeout 1s;
              }
            }
          }
        EOT
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
