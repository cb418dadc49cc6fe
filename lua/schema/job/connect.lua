--- Consul's service mesh: sidecar proxies.
local record = require("schema.job.declare").record
require("schema.job.credentials")
require("schema.job.gateway")
require("schema.job.logs")
require("schema.job.resources")
require("schema.job.storage")

record("ConsulMeshGateway", {
  doc = "How traffic reaches another datacenter.",
  { "Mode", "string", hcl = "mode", doc = "Through a `local` gateway, a `remote` one, or `none`." },
})

record("ConsulUpstream", {
  doc = "A service that the tasks reach through the proxy.",
  key = "DestinationName",
  { "DestinationName", "string", hcl = "destination_name", doc = "Its name." },
  { "DestinationNamespace", "string", hcl = "destination_namespace", doc = "Its Consul namespace." },
  { "DestinationPeer", "string", hcl = "destination_peer", doc = "Its peered cluster." },
  { "DestinationPartition", "string", hcl = "destination_partition", doc = "Its admin partition." },
  {
    "DestinationType",
    "string",
    hcl = "destination_type",
    doc = "`service` (if not set) or `prepared_query`.",
  },
  { "LocalBindPort", "int", hcl = "local_bind_port", doc = "Port on which the proxy offers it." },
  { "Datacenter", "string", hcl = "datacenter", doc = "Its Consul datacenter." },
  { "LocalBindAddress", "string", hcl = "local_bind_address", doc = "Address on which the proxy offers it." },
  {
    "LocalBindSocketPath",
    "string",
    hcl = "local_bind_socket_path",
    doc = "Offer it on this Unix socket instead.",
  },
  { "LocalBindSocketMode", "string", hcl = "local_bind_socket_mode", doc = "Mode of that socket, in octal." },
  { "MeshGateway", "ConsulMeshGateway", hcl = "mesh_gateway", submitted = { type = "?ConsulMeshGateway" } },
  { "Config", "map[any]", hcl = "config", doc = "Passed to Consul as it is." },
})

record("ConsulExposePath", {
  doc = "One such path.",
  key = "Path",
  { "Path", "string", hcl = "path", doc = "Such as `/metrics`." },
  { "Protocol", "string", hcl = "protocol", doc = "`http` or `http2`." },
  { "LocalPathPort", "int", hcl = "local_path_port", doc = "Port on which the service serves it." },
  {
    "ListenerPort",
    "string",
    hcl = "listener_port",
    doc = "Label of the port on which the proxy offers it.",
  },
})

record("ConsulExposeConfig", {
  doc = "HTTP paths that can be reached from outside the mesh.",
  { "Paths", "[]ConsulExposePath", hcl = "path" },
  { "Path", "[]ConsulExposePath", only = "submitted" },
})

record("ConsulTransparentProxy", {
  doc = "Sends all the allocation's traffic through the proxy.",
  { "UID", "string", hcl = "uid", doc = "User ID of the proxy, whose own traffic is let through." },
  {
    "OutboundPort",
    "uint",
    hcl = "outbound_port",
    max = 65535,
    doc = "Port on which the proxy takes outgoing traffic.",
  },
  {
    "ExcludeInboundPorts",
    "[]string",
    hcl = "exclude_inbound_ports",
    doc = "Labels or numbers of incoming ports that bypass it.",
  },
  {
    "ExcludeOutboundPorts",
    "[]uint",
    hcl = "exclude_outbound_ports",
    max = 65535,
    doc = "Outgoing ports that bypass it.",
  },
  { "ExcludeOutboundCIDRs", "[]string", hcl = "exclude_outbound_cidrs", doc = "Networks that bypass it." },
  { "ExcludeUIDs", "[]string", hcl = "exclude_uids", doc = "User IDs that bypass it." },
  { "NoDNS", "bool", hcl = "no_dns", doc = "Do not make Consul the name server." },
})

record("ConsulProxy", {
  doc = "Settings of the sidecar proxy.",
  {
    "LocalServiceAddress",
    "string",
    hcl = "local_service_address",
    doc = "Address on which the service listens.",
  },
  { "LocalServicePort", "int", hcl = "local_service_port", doc = "Port on which the service listens." },
  { "Expose", "?ConsulExposeConfig", hcl = "expose" },
  { "ExposeConfig", "?ConsulExposeConfig", only = "submitted" },
  { "Upstreams", "[]ConsulUpstream", hcl = "upstreams", diff = "ConsulUpstreams" },
  { "TransparentProxy", "?ConsulTransparentProxy", hcl = "transparent_proxy" },
  { "Config", "map[any]", hcl = "config", doc = "Passed to Consul as it is." },
})

record("ConsulSidecarService", {
  doc = "Gives the service a sidecar proxy.",
  { "Tags", "[]string", hcl = "tags", update = "in-place", doc = "Tags of the proxy's entry." },
  { "Port", "string", hcl = "port", doc = "Label of the proxy's port." },
  { "Proxy", "?ConsulProxy", hcl = "proxy", diff = "ConsulProxy" },
  {
    "DisableDefaultTCPCheck",
    "bool",
    hcl = "disable_default_tcp_check",
    doc = "Do not check the proxy's port.",
  },
  { "Meta", "map[string]", hcl = "meta", update = "in-place", doc = "Keys and values of the proxy's entry." },
})

record("SidecarTask", {
  doc = "Overrides for the task that runs the proxy or gateway.",
  { "Name", "string", hcl = "name", doc = "Name of the task." },
  { "Driver", "string", hcl = "driver", doc = "As in `task`." },
  { "User", "string", hcl = "user", doc = "As in `task`." },
  { "Config", "map[any]", hcl = "config", doc = "As in `task`." },
  { "Env", "map[string]", hcl = "env", doc = "As in `task`." },
  { "Resources", "?Resources", hcl = "resources" },
  { "Meta", "map[string]", hcl = "meta", doc = "As in `task`." },
  { "KillTimeout", "?duration", hcl = "kill_timeout", default = 5000000000, doc = "As in `task`." },
  { "LogConfig", "?LogConfig", hcl = "logs" },
  { "ShutdownDelay", "?duration", hcl = "shutdown_delay", default = 0, doc = "As in `task`." },
  { "KillSignal", "string", hcl = "kill_signal", doc = "As in `task`." },
  { "VolumeMounts", "[]VolumeMount", hcl = "volume_mount", diff = "VolumeMount" },
  { "Identities", "[]WorkloadIdentity", hcl = "identity", diff = "Identity" },
})

record("ConsulConnect", {
  doc = "Joins a group's service to Consul's service mesh, in one of three ways.",
  { "Native", "bool", hcl = "native", doc = "The task speaks to the mesh itself." },
  { "Gateway", "?ConsulGateway", hcl = "gateway" },
  { "SidecarService", "?ConsulSidecarService", hcl = "sidecar_service" },
  { "SidecarTask", "?SidecarTask", hcl = "sidecar_task" },
})
