# Records who did what, in audit/audit.log under the agent's data_dir.
audit {
  enabled = true

  sink "file" {
    type               = "file"
    format             = "json"
    delivery_guarantee = "enforced"
    rotate_duration    = "24h"
    rotate_max_files   = 90
  }

  # Probes and scrapes would be most of the log.
  filter "monitoring" {
    type       = "HTTPEvent"
    endpoints  = ["/v1/metrics", "/v1/agent/health", "/v1/status/*"]
    stages     = ["*"]
    operations = ["GET"]
  }
}
