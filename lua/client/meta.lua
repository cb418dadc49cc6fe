--- The node's metadata: that of the configuration, under the changes that operators have made since.
local async = require("async")
local environment = require("client.environment")
local json = require("json")
local tables = require("util.tables")

local meta = {}

local ENVOY = "docker.io/envoyproxy/envoy:v${NOMAD_envoy_version}"

--- What the tasks of Connect's proxies refer to, unless the configuration says otherwise.
local DEFAULTS = {
  ["connect.sidecar_image"] = ENVOY,
  ["connect.gateway_image"] = ENVOY,
  ["connect.log_level"] = "info",
  ["connect.proxy_concurrency"] = "1",
  ["connect.transparent_proxy.default_uid"] = "101",
  ["connect.transparent_proxy.default_outbound_port"] = "15001",
}

---@class client.Meta
---@field package client client.Client
---@field package static table<string, string>
---@field package dynamic table<string, any> null hides a static key
---@field package changes table the ClientMeta in force
---@field package saving boolean?
---@field package saved async.Signal
local Meta = {}
Meta.__index = Meta

---@param client client.Client
---@return client.Meta
function meta.new(client)
  return setmetatable({
    client = client,
    static = tables.merge(DEFAULTS, client.node.Meta),
    dynamic = {},
    saved = async.signal(),
  }, Meta)
end

---@param saved table a ClientMeta
function Meta:adopt(saved)
  self.changes = saved
  local client, merged = self.client, tables.merge(self.static, saved.Set)
  self.dynamic = tables.merge(saved.Set)
  for _, key in ipairs(saved.Unset or {}) do
    merged[key], self.dynamic[key] = nil, json.null
  end
  client.node.Meta = merged
  client.node_values = environment.node_values(client.node, client.settings.agent.Region)
end

---@return string? problem
function Meta:restore()
  local saved, problem = self.client.store:meta()
  self:adopt(saved or {})
  return problem
end

--- Takes the metadata of a reloaded configuration.
---@param static table<string, string>?
function Meta:configure(static)
  static = tables.merge(DEFAULTS, static)
  if not tables.deep_equal(static, self.static) then
    self.static = static
    self:adopt(self.changes)
    self.client.presence:announce()
  end
end

---@return { Meta: table, Dynamic: table, Static: table }
function Meta:report()
  return { Meta = self.client.node.Meta, Dynamic = self.dynamic, Static = self.static }
end

--- Saves changes, and then tells the servers.
---@param changes table<string, any> null unsets a key
---@return true?, string?
function Meta:apply(changes)
  while self.saving do
    self.saved:wait()
  end
  self.saving = true
  local _ <close> = async.defer(function()
    self.saving = false
    self.saved:notify()
  end)
  local saved = { Set = {}, Unset = {} }
  for key, value in tables.sorted(tables.merge(self.dynamic, changes)) do
    if value ~= json.null then
      saved.Set[key] = value
    elseif self.static[key] then
      table.insert(saved.Unset, key)
    end
  end
  local ok, problem = self.client.store:save_meta(saved)
  if not ok then
    return nil, "cannot save the node's metadata: " .. problem
  end
  self:adopt(saved)
  self.client.presence:announce()
  return true
end

return meta
