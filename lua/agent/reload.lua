--- Applies a new configuration to a running agent, whole or not at all.
local layout = require("hcl.layout")
local schema = require("schema")
local security = require("net.security")
local tables = require("util.tables")

--- Does all that can fail and changes nothing, then returns the function that makes the change. An owner of TLS
--- material that it has opened anew puts the old one in `replaced`.
---@alias agent.Preparation fun(agent: agent.Agent, fresh: table, replaced: table<tls.Material, true>): fun()?, string?

---@param current table[]? KeyringConfigs
---@param fresh table[]?
---@return boolean
local function same_keys(current, fresh)
  return current ~= nil and require("server.keyring.providers").same_keys(current, fresh or {})
end

--- What can change, in order: settings as a file names them, and how. Each is copied into `agent.config`
--- before the first change is made. With `only_if`, other changes of it need a restart.
---@type { [1]: string, [2]: agent.Preparation, only_if: (fun(current: any, fresh: any): boolean)? }[]
local PARTS = {
  {
    "tls",
    function(agent, fresh, replaced)
      local apply, problem =
        security.prepare(tables.merge(agent.config, { TLSConfig = fresh.TLSConfig }), replaced)
      return apply and function()
        apply()
        local client = agent.client
        if client and client.node.TLSEnabled ~= fresh.TLSConfig.EnableHTTP then
          client.node.TLSEnabled = fresh.TLSConfig.EnableHTTP
          client.presence:register_again()
        end
      end,
        problem
    end,
  },
  {
    "telemetry",
    function(agent)
      return function()
        agent:start_telemetry()
      end
    end,
  },
  {
    "audit",
    function(agent, fresh)
      if agent.config.Audit.Enabled or fresh.Audit.Enabled then
        return require("audit").prepare(agent.config, fresh.Audit)
      end
      return function() end
    end,
  },
  {
    "dns",
    function(agent, fresh)
      if agent.dns or fresh.DNS.Enabled then
        return agent:name_server():prepare(fresh.DNS)
      end
      return function() end
    end,
  },
  {
    "server.snapshots",
    function(agent)
      return function()
        if agent.server then
          agent.server.changed:notify()
        end
      end
    end,
  },
  {
    "server.num_schedulers",
    function(agent, fresh)
      return function()
        if agent.server then
          agent.server:set_schedulers(fresh.Server.NumSchedulers or require("core.sys").cpus())
        end
      end
    end,
  },
  {
    "server.num_api_loops",
    function(agent)
      return function()
        if agent.loops then
          agent.loops:dismiss() -- each has a copy of the other settings too
        end
      end
    end,
  },
  {
    "client.meta",
    function(agent, fresh)
      return function()
        if agent.client then
          agent.client.meta:configure(fresh.Client.Meta)
          agent.client:find_plugins()
        end
      end
    end,
  },
  {
    [[consul.address consul.token consul.auth consul.timeout consul.ssl consul.verify_ssl consul.ca_file consul.cert_file
      consul.key_file consul.grpc_address consul.grpc_ca_file consul.share_ssl consul.service_auth_method
      consul.task_auth_method consul.tags]],
    function(agent, fresh, replaced)
      if package.loaded.consul then
        return require("consul.agent").prepare_reload(agent, fresh, replaced)
      end
      return function() end
    end,
  },
  {
    "vault",
    function(agent, fresh, replaced)
      ---@type fun()?, string?
      local reconnect, problem = function() end, nil
      if agent.client then
        reconnect, problem = agent.client:prepare_vault(fresh.Vaults, replaced)
      end
      return reconnect and function()
        reconnect()
        if agent.server then
          agent.server.settings.vaults = require("config.vaults")(fresh)
        end
      end,
        problem
    end,
  },
  {
    "keyring",
    function(agent, fresh, replaced)
      if agent.server and same_keys(agent.config.KEKProviders, fresh.KEKProviders) then
        return agent.server.keyring.providers:prepare(fresh.KEKProviders, replaced)
      end
      return function() end
    end,
    only_if = same_keys,
  },
  {
    "acl.replication_token",
    function()
      return function() end -- each request reads it
    end,
  },
  {
    "",
    function(_, _, replaced)
      local registry = package.loaded["tls.registry"]
      if registry then
        return registry.prepare(replaced)
      end
      return function() end
    end,
  },
  -- It is last, because to open the log's file is already to use it.
  {
    "log_level log_json log_file log_rotate_bytes log_rotate_duration log_rotate_max_files",
    function(agent, fresh)
      local syslog =
        { EnableSyslog = agent.config.EnableSyslog, SyslogFacility = agent.config.SyslogFacility }
      local ok, problem = require("agent.logging").apply(tables.merge(fresh, syslog))
      return ok and function() end, problem
    end,
  },
}

--- The settings that are reloaded, and the blocks that have some.
local RELOADED, HOLDERS = {}, {}
for _, part in ipairs(PARTS) do
  for path in part[1]:gmatch("%S+") do
    RELOADED[path], HOLDERS[path:match("^[^.]*")] = part, true
  end
end

--- Whether two lists have the same named blocks.
---@param current table[]
---@param fresh table[]
---@return boolean
local function correspond(current, fresh)
  for position, block in ipairs(current) do
    if block.Name ~= (fresh[position] or {}).Name or block.Declared ~= fresh[position].Declared then
      return false
    end
  end
  return #current == #fresh
end

--- Copies the settings that are reloaded, and lists the others that differ.
---@param record string
---@param current table
---@param fresh table
---@param prefix string
---@param left string[]
---@return string[] left
local function take_over(record, current, fresh, prefix, left)
  for _, field in ipairs(schema.get(record).fields) do
    local name, path = field.name, field.hcl and prefix .. layout.name(field)
    local inner = layout.plain(schema.parse(field.type)).name
    local part = RELOADED[path]
    if part and (not part.only_if or part.only_if(current[name], fresh[name])) then
      current[name] = fresh[name]
    elseif path and inner and current[name] and fresh[name] then
      take_over(inner, current[name], fresh[name], path .. ".", left)
    elseif HOLDERS[path] and field.merge and correspond(current[name] or {}, fresh[name] or {}) then
      for position, block in ipairs(current[name] or {}) do
        take_over(schema.parse(field.type).element.name, block, fresh[name][position], path .. ".", left)
      end
    elseif path and not tables.deep_equal(current[name], fresh[name]) then
      left[#left + 1] = path
    end
  end
  return left
end

---@param agent agent.Agent
---@param fresh table an AgentConfig
---@return string[]? left the changed settings that need a restart
---@return string? problem
return function(agent, fresh)
  local changes, replaced = {}, {}
  for position, part in ipairs(PARTS) do
    local change, problem = part[2](agent, fresh, replaced)
    if not change then
      return nil, problem
    end
    changes[position] = change
  end
  local left = take_over("AgentConfig", agent.config, fresh, "", {})
  for _, change in ipairs(changes) do
    change()
  end
  return left
end
