# The first of two files that are merged. It keeps to the older syntax.
Region = "west"
log_level = "warn"
name = "one"
leave_on_interrupt = "true"
ports { http = 4646, serf = "5648" }
advertise = { rpc = "{{ GetAllInterfaces | include \"type\" \"IPv4\" | include \"name\" \"^lo$\" | attr \"address\" }}" }
limits { http_max_conns_per_client = 0 }
http_api_response_headers { "X-Team" = "a" }

client {
  node_class = "small"
  servers = ["127.0.0.1:4647"]
  meta { rack = 1, "a.b" = true, speed = 1.50 }
  options = { driver.java.enable = "1" }
  reserved { memory = 100, reserved_ports = "22,80-90" }
  host_volume "logs" { path = "/tmp", read_only = true }
  host_volume "data" { path = "/tmp" }
  host_network "local" { cidr = "127.0.0.0/8" }
  gc_interval = "90s"
  template { wait { min = "1s" } }
}

client {
  no_host_uuid = false
  servers = ["127.0.0.1:4647"]
}

server {
  num_schedulers = 1
  enabled_schedulers = ["service"]
  heartbeat_grace = "3s"
  job_gc_threshold = "2h"
}

plugin "absent" {
  args = ["a"]
  config { first = true }
}

consul { tags = ["a"], token = "" }
telemetry { prefix_filter = ["+a"], collection_interval = "2s" }
