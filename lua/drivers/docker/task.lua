--- A docker task's `config`.
local schema = require("schema")

schema.record("DockerTask", {
  { "image", "string", required = true },
  { "image_pull_timeout", "duration" },
  { "force_pull", "bool" },
  { "load", "string", default = "" },
  { "auth", "DockerAuth" },
  { "auth_soft_fail", "bool" },
  { "container_exists_attempts", "int", default = 5 },

  { "entrypoint", "[]string" },
  { "command", "string" },
  { "args", "[]string" },
  { "work_dir", "string" },
  { "group_add", "[]string" },
  { "init", "bool" },
  { "interactive", "bool" },
  { "tty", "bool" },
  { "labels", "map[string]" },
  { "logging", "DockerLogging" },
  { "healthchecks", "DockerHealthchecks", default = {} },

  { "network_mode", "string", default = "" },
  { "network_aliases", "[]string" },
  { "ports", "[]string" },
  { "port_map", "map[int]" },
  { "hostname", "string" },
  { "ipv4_address", "string" },
  { "ipv6_address", "string" },
  { "mac_address", "string" },
  { "advertise_ipv6_address", "bool" },
  { "dns_servers", "[]string" },
  { "dns_search_domains", "[]string" },
  { "dns_options", "[]string" },
  { "extra_hosts", "[]string" },

  { "volumes", "[]string" },
  { "volume_driver", "string", default = "" },
  { "mount", "[]DockerMount" },
  { "mounts", "[]DockerMount" },
  { "devices", "[]DockerDevice" },
  { "readonly_rootfs", "bool" },
  { "shm_size", "int" },
  { "storage_opt", "map[string]" },

  { "privileged", "bool" },
  { "cap_add", "[]string" },
  { "cap_drop", "[]string" },
  { "security_opt", "[]string" },
  { "sysctl", "map[string]" },
  { "runtime", "string", default = "" },
  { "isolation", "string", default = "" },
  { "cgroupns", "string" },
  { "ipc_mode", "string" },
  { "pid_mode", "string" },
  { "userns_mode", "string" },
  { "uts_mode", "string" },

  { "cpu_hard_limit", "bool" },
  { "cpu_cfs_period", "int" },
  { "cpuset_cpus", "string" },
  { "memory_hard_limit", "int" },
  { "oom_score_adj", "int", default = 0 },
  { "pids_limit", "int", default = 0 },
  { "ulimit", "map[string]" },
})

schema.record("DockerAuth", {
  { "username", "string" },
  { "password", "string" },
  { "email", "string" },
  { "server_address", "string" },
})

schema.record("DockerHealthchecks", { { "disable", "bool" } })

schema.record("DockerDevice", {
  { "host_path", "string", required = true },
  { "container_path", "string" },
  { "cgroup_permissions", "string", default = "rwm" },
})

schema.record("DockerMount", {
  { "type", "string", default = "volume" },
  { "target", "string", required = true },
  { "source", "string", default = "" },
  { "readonly", "bool" },
  { "bind_options", "DockerBindOptions", default = {} },
  { "volume_options", "DockerVolumeOptions", default = {} },
  { "tmpfs_options", "DockerTmpfsOptions", default = {} },
})
schema.record("DockerBindOptions", { { "propagation", "string" } })
schema.record("DockerTmpfsOptions", { { "size", "int" }, { "mode", "int" } })
schema.record("DockerVolumeOptions", {
  { "no_copy", "bool" },
  { "labels", "map[string]" },
  { "driver_config", "DockerVolumeDriver" },
})
schema.record("DockerVolumeDriver", { { "name", "string" }, { "options", "map[string]" } })
