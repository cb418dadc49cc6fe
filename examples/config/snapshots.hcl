# On every server. The leader saves the cluster's state each hour, and keeps two days of it.
server {
  snapshots {
    enabled  = true
    interval = "1h"
    retain   = 48
  }
}
