--- What servers make of the `vault` blocks that are enabled.

---@class config.Vault
---@field identity table? the WorkloadIdentity of a task that has none for this cluster
---@field extra_claims table<string, string>?

---@param config table an AgentConfig
---@return table<string, config.Vault> by name
return function(config)
  local vaults = {}
  for _, block in ipairs(config.Vaults) do
    local default = block.DefaultIdentity
    vaults[block.Name] = block.Enabled
        and {
          extra_claims = default and default.ExtraClaims,
          identity = default and {
            Name = "vault_" .. block.Name,
            Audience = (default.Audience or {})[1] and default.Audience,
            Env = default.Env or false,
            File = default.File or false,
            Filepath = default.Filepath,
            TTL = default.TTL or 0,
            ChangeMode = "",
            ChangeSignal = "",
            ServiceName = "",
          },
        }
      or nil
  end
  return vaults
end
