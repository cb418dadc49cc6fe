--- Gauges of what each namespace uses of its quota.
local keys = require("server.state.keys")
local ledger = require("server.quotas.ledger")
local quotas = require("server.quotas")

---@param db server.Db
---@param report telemetry.Report
return function(db, report)
  for _, key in ipairs((db:scan(keys.quotas()))) do
    local name = keys.last_part(key)
    for namespace, row in pairs(ledger.all(db, name)) do
      local used = quotas.used({}, { row })
      local labels = { quota_name = name, namespace = namespace, region = db.settings.region }
      report("nomad.nomad.quota.utilization.cpu", used.CPU, labels)
      report("nomad.nomad.quota.utilization.cores", used.Cores, labels)
      report("nomad.nomad.quota.utilization.memory_mb", used.MemoryMB, labels)
      report("nomad.nomad.quota.utilization.storage.variables_mb", used.Storage.VariablesMB, labels)
      report("nomad.nomad.quota.utilization.storage.host_volumes_mb", used.Storage.HostVolumesMB, labels)
    end
  end
end
