--- What the client makes of the agent's configuration.
local duration = require("util.duration")
local tables = require("util.tables")

local settings = {}

local DEFAULT_OPTIONS = {
  ["env.denylist"] = [[CONSUL_TOKEN, CONSUL_HTTP_TOKEN, CONSUL_HTTP_TOKEN_FILE, CONSUL_LICENSE,
    CONSUL_LICENSE_PATH, NOMAD_TOKEN, NOMAD_LICENSE, NOMAD_LICENSE_PATH, DROVER_TOKEN, VAULT_TOKEN,
    VAULT_LICENSE, VAULT_LICENSE_PATH, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN,
    AWS_METADATA_URL, GOOGLE_APPLICATION_CREDENTIALS, GOOGLE_OAUTH_ACCESS_TOKEN]],
  ["user.denylist"] = "root, Administrator",
  ["user.checked_drivers"] = "exec, qemu, java",
}

local OLDER_WORDS = { allowlist = "whitelist", denylist = "blacklist" }
local TRUE = tables.set({ "1", "t", "true" })

---@class client.Settings
---@field agent table the AgentConfig
---@field client table its `client` block
---@field plugins table[]
---@field dev boolean
---@field state_dir string empty if -dev is to make a temporary one
---@field alloc_dir string
---@field volumes_dir string likewise
---@field volume_plugin_dir string empty if there is none
---@field max_kill_timeout integer
---@field list fun(option: string): table<string, true> the words of a comma-separated option
---@field flag fun(option: string, default: boolean): boolean
---@field allows fun(kind: "driver"|"fingerprint", name: string): boolean

---@param agent table an AgentConfig
---@return client.Settings?, string?
function settings.from(agent)
  local client = agent.Client
  local options, lists = client.Options or {}, {}
  local function directory(given, name)
    return given ~= "" and given or agent.DataDir ~= "" and agent.DataDir .. "/" .. name or ""
  end
  local self = {
    agent = agent,
    client = client,
    plugins = agent.Plugins or {},
    dev = agent.DevMode,
    state_dir = directory(client.StateDir, "client"),
    alloc_dir = directory(client.AllocDir, "alloc"),
    volumes_dir = directory(client.HostVolumesDir, "host_volumes"),
    volume_plugin_dir = directory(client.HostVolumePluginDir, "host_volume_plugins"),
    max_kill_timeout = duration.parse(client.MaxKillTimeout ~= "" and client.MaxKillTimeout or "30s"),
  }
  if not self.max_kill_timeout then
    return nil, ("client.max_kill_timeout: %q is not a duration"):format(client.MaxKillTimeout)
  elseif not self.dev and (self.state_dir == "" or self.alloc_dir == "") then
    return nil, "a client needs data_dir, or both state_dir and alloc_dir"
  end

  function self.list(option)
    if not lists[option] then
      lists[option] = {}
      local text = options[option] or options[option:gsub("%a+$", OLDER_WORDS)] or DEFAULT_OPTIONS[option]
      for word in (text or ""):gmatch("[^,%s]+") do
        lists[option][word] = true
      end
    end
    return lists[option]
  end

  function self.flag(option, default)
    return options[option] == nil and default or TRUE[(options[option] or ""):lower()] or false
  end

  function self.allows(kind, name)
    local allowed = self.list(kind .. ".allowlist")
    return (allowed[name] or not next(allowed)) and not self.list(kind .. ".denylist")[name]
  end

  return self
end

return settings
