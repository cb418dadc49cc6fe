# dig @127.0.0.1 -p 4653 web.service.drover SRV
dns {
  enabled = true
  address = "127.0.0.1"
  port    = 4653
  domain  = "drover"
}
