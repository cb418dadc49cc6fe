--- Consul's service mesh: gateways.
local record = require("schema.job.declare").record

record("ConsulGatewayBindAddress", {
  doc = "A further address for the gateway to listen on.",
  { "Name", "string", only = "submitted", label = true },
  { "Address", "string", hcl = "address", doc = "IP address." },
  { "Port", "int", hcl = "port", doc = "Port number." },
})

record("ConsulGatewayProxy", {
  doc = "Settings of the gateway's Envoy.",
  {
    "ConnectTimeout",
    "?duration",
    hcl = "connect_timeout",
    default = 5000000000,
    doc = "How long it tries to reach an upstream.",
  },
  {
    "EnvoyGatewayBindTaggedAddresses",
    "bool",
    hcl = "envoy_gateway_bind_tagged_addresses",
    doc = "Listen on the service's tagged addresses too.",
  },
  { "EnvoyGatewayBindAddresses", "map[ConsulGatewayBindAddress]", hcl = "envoy_gateway_bind_addresses" },
  {
    "EnvoyGatewayNoDefaultBind",
    "bool",
    hcl = "envoy_gateway_no_default_bind",
    doc = "Do not listen on the service's own address.",
  },
  {
    "EnvoyDNSDiscoveryType",
    "string",
    hcl = "envoy_dns_discovery_type",
    doc = "`LOGICAL_DNS` (if not set) or `STRICT_DNS`.",
  },
  { "Config", "map[any]", hcl = "config", doc = "Passed to Consul as it is." },
})

record("ConsulGatewayTLSSDSConfig", {
  doc = "Takes certificates from a secret discovery service.",
  { "ClusterName", "string", hcl = "cluster_name", doc = "Envoy cluster of that service." },
  { "CertResource", "string", hcl = "cert_resource", doc = "Certificate to ask for." },
})

record("ConsulGatewayTLSConfig", {
  doc = "TLS towards the gateway's clients.",
  { "Enabled", "bool", hcl = "enabled", doc = "Whether to use TLS." },
  { "TLSMinVersion", "string", hcl = "tls_min_version", doc = "Such as `TLSv1_2`." },
  { "TLSMaxVersion", "string", hcl = "tls_max_version", doc = "Such as `TLSv1_3`." },
  { "CipherSuites", "[]string", hcl = "cipher_suites", doc = "Suites to allow." },
  { "SDS", "?ConsulGatewayTLSSDSConfig", hcl = "sds" },
})

record("ConsulHTTPHeaderModifiers", {
  doc = "Changes to HTTP headers.",
  { "Add", "map[string]", hcl = "add", doc = "Values to append." },
  { "Set", "map[string]", hcl = "set", doc = "Values that replace what is there." },
  { "Remove", "[]string", hcl = "remove", doc = "Names to drop." },
})

record("ConsulIngressService", {
  doc = "A service behind the listener.",
  key = "Name",
  { "Name", "string", hcl = "name", doc = "Its name, or `*` for all." },
  { "Hosts", "[]string", hcl = "hosts", doc = "Host names that lead to it." },
  { "TLS", "?ConsulGatewayTLSConfig", hcl = "tls" },
  { "RequestHeaders", "?ConsulHTTPHeaderModifiers", hcl = "request_headers" },
  { "ResponseHeaders", "?ConsulHTTPHeaderModifiers", hcl = "response_headers" },
  { "MaxConnections", "?uint", hcl = "max_connections", doc = "Most connections to it." },
  {
    "MaxPendingRequests",
    "?uint",
    hcl = "max_pending_requests",
    doc = "Most requests waiting for a connection.",
  },
  {
    "MaxConcurrentRequests",
    "?uint",
    hcl = "max_concurrent_requests",
    doc = "Most HTTP/2 requests at a time.",
  },
})

record("ConsulIngressListener", {
  doc = "A port on which traffic comes in.",
  key = "Port",
  { "Port", "int", hcl = "port", doc = "Its number." },
  { "Protocol", "string", hcl = "protocol", default = "tcp", doc = "`tcp`, `http`, `http2` or `grpc`." },
  { "Services", "[]ConsulIngressService", hcl = "service", diff = "ConsulIngressService" },
})

record("ConsulIngressConfigEntry", {
  doc = "Lets outside traffic into the mesh.",
  { "TLS", "?ConsulGatewayTLSConfig", hcl = "tls" },
  { "Listeners", "[]ConsulIngressListener", hcl = "listener", diff = "Listener" },
})

record("ConsulLinkedService", {
  doc = "An outside service.",
  key = "Name",
  { "Name", "string", hcl = "name", doc = "Its name in Consul, or `*` for all." },
  { "CAFile", "string", hcl = "ca_file", doc = "Authority that its certificate is checked against." },
  { "CertFile", "string", hcl = "cert_file", doc = "Certificate that the gateway shows it." },
  { "KeyFile", "string", hcl = "key_file", doc = "Key of that certificate." },
  { "SNI", "string", hcl = "sni", doc = "Server name to ask for." },
})

record("ConsulTerminatingConfigEntry", {
  doc = "Lets the mesh reach outside services.",
  { "Services", "[]ConsulLinkedService", hcl = "service", diff = "Service" },
})

record("ConsulMeshConfigEntry", { doc = "Carries mesh traffic between datacenters." })

record("ConsulGateway", {
  doc = "Makes the service a gateway: one of `ingress`, `terminating` and `mesh`.",
  { "Proxy", "?ConsulGatewayProxy", hcl = "proxy" },
  { "Ingress", "?ConsulIngressConfigEntry", hcl = "ingress" },
  { "Terminating", "?ConsulTerminatingConfigEntry", hcl = "terminating" },
  { "Mesh", "?ConsulMeshConfigEntry", hcl = "mesh" },
})
