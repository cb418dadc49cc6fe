# The jobs in this folder use every block and setting between them. Only "running" is meant to run.
job "service" {
  name        = "A service"
  priority    = 60
  all_at_once = true
  datacenters = ["nowhere-1", "nowhere-2"]
  node_pool   = "default"

  meta {
    owner = "platform"
  }

  ui {
    description = "Has everything."
    link {
      label = "Manual"
      url   = "https://example.com/manual"
    }
  }

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }
  constraint {
    distinct_hosts = true
  }
  affinity {
    attribute = "${meta.rack}"
    regexp    = "^r[0-9]+$"
    weight    = -20
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 70
    target "nowhere-1" {
      percent = 60
    }
  }
  update {
    stagger      = "20s"
    max_parallel = 2
  }

  group "front" {
    count          = 3
    shutdown_delay = "2s"
    meta {
      tier = "front"
    }
    constraint {
      distinct_property = "${meta.rack}"
      value             = "2"
    }
    constraint {
      attribute = "${attr.kernel.version}"
      version   = ">= 5.4, < 9"
    }
    affinity {
      attribute        = "${meta.disks}"
      set_contains_any = "ssd,nvme"
    }
    spread {
      attribute = "${meta.rack}"
    }
    update {
      canary            = 1
      auto_promote      = true
      auto_revert       = true
      health_check      = "task_states"
      min_healthy_time  = "3s"
      healthy_deadline  = "2m"
      progress_deadline = "4m"
    }
    migrate {
      max_parallel     = 2
      health_check     = "task_states"
      min_healthy_time = "4s"
      healthy_deadline = "3m"
    }
    restart {
      attempts         = 3
      interval         = "10m"
      delay            = "5s"
      mode             = "delay"
      render_templates = true
    }
    reschedule {
      attempts       = 4
      interval       = "2h"
      delay          = "10s"
      delay_function = "fibonacci"
      max_delay      = "5m"
      unlimited      = false
    }
    disconnect {
      lost_after = "1h"
      replace    = false
      reconcile  = "keep_original"
    }
    ephemeral_disk {
      size    = 500
      sticky  = true
      migrate = true
    }
    scaling {
      min = 1
      max = 9
      policy {
        cooldown = "1m"
        check "load" {
          query = "load"
        }
      }
    }
    network {
      mode     = "bridge"
      hostname = "front"
      port "http" {
        to = 8080
      }
      port "admin" {
        static       = 9000
        host_network = "private"
      }
      dns {
        servers  = ["192.0.2.1"]
        searches = ["example.com"]
        options  = ["ndots:2"]
      }
      cni {
        args = { zone = "a" }
      }
    }
    volume "cache" {
      type      = "host"
      source    = "cache"
      read_only = true
    }
    volume "data" {
      type            = "csi"
      source          = "data"
      access_mode     = "multi-node-multi-writer"
      attachment_mode = "file-system"
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
    }
    service {
      name        = "front"
      provider    = "nomad"
      port        = "http"
      tags        = ["a", "b"]
      canary_tags = ["new"]
      check {
        name     = "page"
        type     = "http"
        path     = "/health"
        method   = "POST"
        body     = "ping"
        interval = "10s"
        timeout  = "2s"
        header {
          Accept = ["text/plain"]
        }
        check_restart {
          limit = 3
          grace = "20s"
        }
      }
    }

    task "server" {
      driver         = "raw_exec"
      user           = "nobody"
      leader         = true
      kill_signal    = "SIGTERM"
      kill_timeout   = "9s"
      shutdown_delay = "1s"
      config {
        command = "/bin/sleep"
        args    = ["600"]
      }
      env {
        MODE = "live"
      }
      meta {
        role = "main"
      }
      constraint {
        attribute = "${meta.ready}"
        operator  = "is_set"
      }
      affinity {
        attribute = "${node.class}"
        value     = "large"
      }
      logs {
        max_files     = 3
        max_file_size = 5
      }
      restart {
        attempts = 1
      }
      resources {
        cpu     = 200
        memory  = 128
        secrets = 2
        device "acme/gpu" {
          count = 2
          constraint {
            attribute = "${device.attr.memory}"
            operator  = ">="
            value     = "2 GiB"
          }
          affinity {
            attribute = "${device.model}"
            value     = "fast"
          }
        }
      }
      artifact {
        source      = "https://example.com/site.tgz"
        destination = "local/site"
        mode        = "dir"
        chown       = true
        options {
          checksum = "md5:00112233445566778899aabbccddeeff"
        }
        headers {
          Accept = "*/*"
        }
      }
      template {
        data        = "port={{ env \"NOMAD_PORT_http\" }}"
        destination = "local/server.conf"
        change_mode = "script"
        perms       = "600"
        uid         = 10
        gid         = 20
        splay       = "2s"
        change_script {
          command = "/bin/true"
          args    = ["again"]
        }
        wait {
          min = "1s"
          max = "5s"
        }
      }
      template {
        source        = "local/site/env.tpl"
        destination   = "secrets/app.env"
        change_mode   = "signal"
        change_signal = "SIGUSR1"
      }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
      identity {
        env = true
      }
      identity {
        name          = "outside"
        aud           = ["example.com"]
        file          = true
        filepath      = "local/outside.jwt"
        ttl           = "1h"
        change_mode   = "signal"
        change_signal = "SIGHUP"
      }
      action "flush" {
        command = "/bin/true"
        args    = ["all"]
      }
      secret "database" {
        provider = "nomad"
        path     = "apps/database"
        config {
          namespace = "default"
        }
      }
    }

    task "prepare" {
      driver = "raw_exec"
      config {
        command = "/bin/true"
      }
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
      resources {
        cores      = 1
        memory     = 64
        memory_max = 128
      }
    }
  }
}
