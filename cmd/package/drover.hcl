# One machine that is both server and client, and listens only on loopback. Every .hcl and .json file of
# this directory is read. The manual, in /usr/share/doc/drover/docs, shows a secured cluster in secure-cluster.md.
#
# Until access control is on, any user of this machine can have it run commands as root.

data_dir  = "/var/lib/drover"
bind_addr = "127.0.0.1"

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true
}
