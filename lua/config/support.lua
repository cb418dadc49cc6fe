--- Which settings the agent honours. One that differs from its default and is not listed here is refused, so
--- none is ever silently ignored. When a feature lands, add its settings to HONOURED.
local layout = require("hcl.layout")
local schema = require("schema")
local tables = require("util.tables")

local support = {}

--- Paths as in a file. A block stands for everything in it.
local HONOURED = [[
  region datacenter name data_dir bind_addr log_level log_json ports addresses advertise
  log_file log_rotate_bytes log_rotate_duration log_rotate_max_files enable_syslog syslog_facility
  leave_on_interrupt leave_on_terminate disable_update_check disable_anonymous_signature
  enable_debug http_api_response_headers plugin plugin_dir limits acl consul audit dns

  tls.http tls.rpc tls.ca_file tls.cert_file tls.key_file tls.verify_https_client tls.verify_server_hostname
  tls.rpc_upgrade_mode tls.tls_cipher_suites

  client.enabled client.servers client.server_join client.state_dir client.alloc_dir client.node_class
  client.node_pool client.meta client.options client.cpu_total_compute client.cpu_disable_dmidecode
  client.memory_total_mb client.disk_total_mb client.reserved client.network_interface client.network_speed
  client.preferred_address_family client.min_dynamic_port client.max_dynamic_port client.host_network
  client.max_kill_timeout client.no_host_uuid client.disable_remote_exec client.gc_interval
  client.gc_disk_usage_threshold client.gc_inode_usage_threshold client.gc_max_allocs
  client.artifact.http_read_timeout client.artifact.http_max_size client.artifact.gcs_timeout
  client.artifact.git_timeout client.artifact.s3_timeout client.artifact.decompression_size_limit
  client.artifact.decompression_file_count_limit client.artifact.disable_artifact_inspection
  client.artifact.disable_filesystem_isolation client.artifact.filesystem_isolation_extra_paths
  client.artifact.set_environment_variables
  client.cni_path client.cni_config_dir client.bridge_network_name client.bridge_network_subnet
  client.bridge_network_subnet_ipv6 client.bridge_network_hairpin_mode client.bind_wildcard_default_host_network
  client.gc_parallel_destroys client.node_max_allocs client.nomad_service_discovery
  client.template.function_denylist client.template.function_blacklist client.template.disable_file_sandbox
  client.template.max_stale client.template.block_query_wait client.template.wait client.template.wait_bounds
  client.template.nomad_retry.attempts client.reservable_cores
  client.drain_on_shutdown client.chroot_env client.cgroup_parent client.common_plugin_dir
  client.host_volume client.host_volumes_dir client.host_volume_plugin_dir client.gc_volumes_on_node_gc

  server.enabled server.data_dir server.num_schedulers server.heartbeat_grace server.min_heartbeat_ttl
  server.num_api_loops
  server.failover_heartbeat_ttl server.max_heartbeats_per_second server.job_default_priority
  server.job_max_priority server.job_max_count server.job_max_source_size server.job_tracked_versions
  server.job_gc_interval server.job_gc_threshold server.node_gc_threshold server.eval_gc_threshold
  server.search server.authoritative_region server.acl_token_gc_threshold server.client_introduction
  server.batch_eval_gc_threshold server.deployment_gc_threshold server.default_scheduler_config

  server.bootstrap_expect server.encrypt server.server_join server.retry_join server.retry_interval server.retry_max
  server.start_join server.rejoin_after_leave server.non_voting_server server.raft_multiplier
  server.raft_snapshot_threshold server.raft_trailing_logs autopilot.cleanup_dead_servers
  autopilot.last_contact_threshold autopilot.max_trailing_logs autopilot.min_quorum autopilot.server_stabilization_time

  telemetry.collection_interval telemetry.in_memory_collection_interval telemetry.in_memory_retention_period
  telemetry.prometheus_metrics telemetry.publish_node_metrics telemetry.publish_allocation_metrics
  telemetry.include_alloc_metadata_in_metrics telemetry.allowed_metadata_keys_in_metrics telemetry.disable_hostname
  telemetry.use_node_name telemetry.prefix_filter telemetry.filter_default telemetry.disable_allocation_hook_metrics
  telemetry.disable_dispatched_job_summary_metrics telemetry.statsd_address telemetry.statsite_address
  telemetry.datadog_address telemetry.datadog_tags telemetry.disable_quota_utilization_metrics

  reporting.export_interval reporting.snapshot_retention_time reporting.disable_product_usage_reporting

  vault.name vault.enabled vault.address vault.namespace vault.create_from_role vault.jwt_auth_backend_path
  vault.ca_file vault.ca_path vault.cert_file vault.key_file vault.tls_server_name vault.tls_skip_verify
  vault.default_identity client.template.vault_retry

  keyring server.start_timeout server.oidc_issuer server.root_key_gc_interval server.root_key_gc_threshold
  server.root_key_rotation_threshold server.csi_plugin_gc_threshold
  server.enable_event_broker server.event_buffer_size server.events server.snapshots ui
]]

--- Settings that are accepted with a warning, because jobs and data are as safe without them.
local WITHOUT_EFFECT = {
  ["drover's metrics have no such labels"] = "telemetry.disable_rpc_rate_metrics_labels",
  ["drover sends no reports and needs no licence"] = "reporting.license server.license_path",
  ["it is for Windows"] = "eventlog client.client_min_port client.client_max_port",
  ["a snapshot is taken as soon as it is due"] = "server.raft_snapshot_interval",
  ["the leader schedules every type of job"] = "server.enabled_schedulers",
  ["a query of Consul is tried until it is answered, so that an outage stops no task"] = "client.template.consul_retry",
  ["it is obsolete"] = "client.disk_free_mb server.protocol_version vault.token",
  ["it tunes a part of Nomad that drover does not have"] = [[
    log_include_location rpc client.fingerprint server.raft_protocol
    server.raft_boltdb server.plan_rejection_tracker server.deploy_query_rate_limit]],
  ["autopilot knows no zones, and does not move votes between versions"] = [[
    autopilot.enable_redundancy_zones autopilot.disable_upgrade_migration autopilot.enable_custom_upgrades
    server.redundancy_zone server.upgrade_version]],
  ["it concerns a feature that drover does not offer"] = [[
    client.artifact.hg_timeout
    client.template.nomad_retry.backoff client.template.nomad_retry.max_backoff client.users client.alloc_mounts_dir]],
  ["the release of a claim starts when its allocation ends"] = [[
    server.csi_volume_claim_gc_threshold server.csi_volume_claim_gc_interval]],
}

--- Settings that are honoured for some values only.
---@type table<string, { [1]: string, [2]: fun(value: any, config: table): boolean }>
local PARTLY = {
  ["tls.tls_min_version"] = {
    "tls12 or tls13",
    function(version)
      return version == "tls12" or version == "tls13"
    end,
  },
}

--- By path: true if honoured, or why it has no effect.
---@type table<string, true|string>
local verdicts = {}
for path in HONOURED:gmatch("%S+") do
  verdicts[path] = true
end
for reason, paths in pairs(WITHOUT_EFFECT) do
  for path in paths:gmatch("%S+") do
    verdicts[path] = verdicts[path] or reason
  end
end
support.verdicts, support.partly = verdicts, PARTLY

--- The verdict on a setting, or on the nearest block around it that has one.
---@param path string
---@return true|string|nil
function support.verdict(path)
  local outer = path:match("^(.*)%.")
  return verdicts[path] or outer and support.verdict(outer)
end

---@param value any
---@return any value nil in place of an empty table
local function present(value)
  if type(value) ~= "table" or next(value) then
    return value
  end
end

---@class config.Findings
---@field config table
---@field errors string[]
---@field warnings string[]

local walk

---@param findings config.Findings
---@param field schema.Field
---@param value any
---@param default any
---@param path string
local function judge(findings, field, value, default, path)
  local verdict, partly = verdicts[path], PARTLY[path]
  local parsed = layout.plain(schema.parse(field.type))
  if verdict then
    table.insert(findings.warnings, ("%s has no effect: %s"):format(path, verdict))
  elseif parsed.name and default then
    walk(findings, parsed.name, value, default, path .. ".")
  elseif field.merge then
    for _, block in ipairs(value) do
      walk(findings, parsed.element.name, block, schema.type(parsed.element.name):complete({}), path .. ".")
    end
  elseif not (partly and partly[2](value, findings.config)) then
    local unless = partly and " unless it is " .. partly[1] or ""
    table.insert(findings.errors, ("%s is not supported by this version of drover%s"):format(path, unless))
  end
end

---@param findings config.Findings
---@param record string
---@param block table
---@param defaults table
---@param prefix string
function walk(findings, record, block, defaults, prefix)
  for _, field in ipairs(schema.get(record).fields) do
    local value, default = block[field.name], defaults[field.name]
    if field.hcl and not tables.deep_equal(present(value), present(default)) then
      local path = prefix .. layout.name(field)
      if verdicts[path] ~= true then
        judge(findings, field, value, default, path)
      end
    end
  end
end

---@param config table AgentConfig
---@param defaults table the same with no file; it is changed
---@return string[] errors, string[] warnings
function support.check(config, defaults)
  -- The settings of a half that is off have no effect in Nomad either.
  defaults.Client = config.Client.Enabled and defaults.Client or config.Client
  defaults.Server = config.Server.Enabled and defaults.Server or config.Server
  local findings = { config = config, errors = {}, warnings = {} }
  walk(findings, "AgentConfig", config, defaults, "")
  return findings.errors, findings.warnings
end

return support
