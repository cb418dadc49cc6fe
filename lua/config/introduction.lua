--- The `client_introduction` block with its defaults, which the API does not show.
local MINUTE = require("util.duration").MINUTE

---@param config table an AgentConfig
---@return { enforcement: string, usual_ttl: integer, longest_ttl: integer }
return function(config)
  local given = config.Server.ClientIntroduction
  return {
    enforcement = given.Enforcement ~= "" and given.Enforcement or "warn",
    usual_ttl = given.DefaultIdentityTTL ~= 0 and given.DefaultIdentityTTL or 5 * MINUTE,
    longest_ttl = given.MaxIdentityTTL ~= 0 and given.MaxIdentityTTL or 30 * MINUTE,
  }
end
