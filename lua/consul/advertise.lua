--- The services by which an agent is found in Consul.
local crypto = require("core.crypto")
local duration = require("util.duration")
local json = require("json")
local net = require("net")
local registration = require("consul.registration")
local tables = require("util.tables")

local INTERVAL, HTTP_TIMEOUT, TCP_TIMEOUT = 10 * duration.SECOND, 5 * duration.SECOND, 3 * duration.SECOND

--- The role and the listener of each, as the names of settings spell them.
local SERVICES = { { "Server", "HTTP" }, { "Server", "RPC" }, { "Server", "Serf" }, { "Client", "HTTP" } }

--- Nil where Consul would have to show a certificate.
---@param config table the AgentConfig
---@param settings table a ConsulConfig
---@param role string
---@param listener string
---@return table? ServiceCheck
local function check_of(config, settings, role, listener)
  local check = {
    Name = settings[role .. listener .. "CheckName"],
    Type = "tcp",
    Interval = INTERVAL,
    Timeout = TCP_TIMEOUT,
  }
  local secure = config.TLSConfig.EnableHTTP
  if listener ~= "HTTP" then
    return check
  elseif not (secure and config.TLSConfig.VerifyHTTPSClient) then
    return tables.merge(check, {
      Type = "http",
      Timeout = HTTP_TIMEOUT,
      Protocol = secure and "https" or "http",
      Path = "/v1/agent/health?type=" .. role:lower(),
      TLSSkipVerify = secure,
      FailuresBeforeWarning = settings[role .. "FailuresBeforeWarning"],
      FailuresBeforeCritical = settings[role .. "FailuresBeforeCritical"],
    })
  end
end

---@param config table the AgentConfig
---@param settings table a ConsulConfig
---@return table<string, consul.Service>
return function(config, settings)
  local services = {}
  for _, each in ipairs(SERVICES) do
    local role, listener = each[1], each[2]
    local advertised, name = config.AdvertiseAddrs[listener], settings[role .. "ServiceName"]
    if config[role].Enabled then
      local host, port = net.split(advertised)
      local digest = crypto.hex(crypto.digest("sha256", name .. " " .. advertised)):sub(1, 32)
      local id = ("_nomad-%s-%s"):format(role:lower(), digest)
      local bound = net.join(config.Addresses[listener]:match("%S+"), config.Ports[listener])
      local check = check_of(config, settings, role, listener)
      local body = {
        ID = id,
        Name = name,
        Address = host,
        Port = port,
        Tags = tables.extend({ listener:lower() }, settings.Tags),
        Meta = { ["external-source"] = "nomad" },
        Checks = json.array({
          check and registration.check(id, check, settings.ChecksUseAdvertise and advertised or bound),
        }),
      }
      services[id] = { id = id, body = body, checks = {} }
    end
  end
  return services
end
