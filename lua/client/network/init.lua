--- The step that gives an allocation its own network and name resolution. docs/networking.md describes it.
local async = require("async")
local attachment = require("client.network.attachment")
local cni = require("client.network.cni")
local environment = require("client.environment")
local files = require("util.files")
local fs = require("core.fs")
local netns = require("core.netns")
local tables = require("util.tables")
local logger = require("log").named("client.network")

local network = {}

--- Where `ip netns` looks.
local NAMESPACES = "/var/run/netns"
local READABLE = tonumber("644", 8)

--- A plugin that is killed halfway leaves what nothing can undo, so this work is never cancelled.
---@type table<client.AllocRunner, async.Task>
local under_way = setmetatable({}, { __mode = "k" })

---@param mode string
---@return boolean
local function has_namespace(mode)
  return mode ~= "" and mode ~= "host"
end

--- The driver that must make the namespace itself, if the group has one.
---@param runner client.AllocRunner
---@return any
local function maker(runner)
  for _, task in ipairs(runner.tasks) do
    local loaded = runner.client.drivers[task.definition.Driver]
    local instance = loaded and loaded.instance --[[@as any]]
    if instance and instance.create_network then
      return instance
    end
  end
end

--- A container has a name of its own, which programs expect to resolve, but the engine does not know its address.
---@param runner client.AllocRunner
---@return string?
local function default_hostname(runner)
  for _, task in ipairs(has_namespace(runner.group.Networks[1].Mode) and runner.tasks or {}) do
    local driver = (runner.client.drivers[task.definition.Driver] or {}).driver or {}
    if driver.isolates and not driver.rooted then
      return runner.id:sub(-12)
    end
  end
end

---@param runner client.AllocRunner
---@param hostname string?
---@return string? path
---@return string?
local function find_namespace(runner, hostname)
  local instance, path = maker(runner), NAMESPACES .. "/" .. runner.id
  if instance then
    return instance:create_network(runner.alloc, runner.group, hostname)
  elseif netns.number(path) then
    return path
  end
  local ok, problem = files.make_directories(NAMESPACES, tonumber("755", 8))
  if ok then
    ok, problem = netns.create(path)
  end
  return ok and path, problem
end

--- Its module, if the group has one.
---@param runner client.AllocRunner
---@return table?
local function transparent_proxy(runner)
  for _, service in ipairs(runner.group.Services or {}) do
    if (((service.Connect or {}).SidecarService or {}).Proxy or {}).TransparentProxy then
      return (require("consul.connect.transparent"))
    end
  end
end

--- Keeps what an earlier agent set up if all of it is there, and otherwise begins again.
---@param runner client.AllocRunner
---@param wanted table a NetworkResource
---@param hostname string?
---@param expand fun(text: string): string
---@return string? namespace
---@return table|string|nil status_or_problem
local function connect(runner, wanted, hostname, expand)
  local saved, problem = runner.client.store:network(runner.id)
  if saved and saved.Complete and attachment.survives(saved) then
    return saved.Namespace, cni.status(saved.Result)
  elseif saved then
    attachment.undo(runner, saved)
  elseif problem then
    return nil, problem
  end
  local namespace, failure = find_namespace(runner, hostname)
  if not namespace or wanted.Mode == "none" then
    return namespace, failure or cni.status("")
  end
  local arguments = {}
  for name, value in pairs((wanted.CNI or {}).Args or {}) do
    arguments[expand(name)] = expand(value)
  end
  local transparent, last = transparent_proxy(runner), nil
  if transparent then
    arguments.CONSUL_IPTABLES_CONFIG, problem = transparent.rules(runner, namespace, expand)
    last = transparent.PLUGIN
    if problem then
      return nil, problem
    end
  end
  saved, problem = attachment.make(runner, wanted.Mode, namespace, arguments, last)
  return saved and namespace, problem or cni.status(assert(saved).Result)
end

--- The node's own lines stand for what the job leaves out.
---@param dns table a DNSConfig
---@return string
local function resolver_text(dns)
  local lines, host = {}, "\n" .. (files.read("/etc/resolv.conf") or "")
  for _, part in ipairs({
    { "nameserver", dns.Servers },
    { "search", dns.Searches },
    { "options", dns.Options },
  }) do
    local word, values = part[1], part[2] or {}
    if values[1] then
      lines[#lines + 1] = word .. " " .. table.concat(values, word == "nameserver" and "\nnameserver " or " ")
    end
    for line in (values[1] and "" or host):gmatch("\n(" .. word .. "%s[^\n]*)") do
      lines[#lines + 1] = line
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param runner client.AllocRunner
---@param joined drivers.Network
---@return string? problem
local function write_files(runner, joined)
  local status, contents = joined.status, {}
  contents.resolv_conf = status.DNS and resolver_text(status.DNS)
  contents.hosts = joined.hostname
    and ("127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n%s %s\n"):format(
      status.Address ~= "" and status.Address or "127.0.0.1",
      joined.hostname
    )
  for name, content in pairs(contents) do
    joined[name] = runner.client.store:directory_of(runner.id) .. "/" .. name
    if files.read(joined[name]) ~= content then
      local ok, problem = fs.write(joined[name], content, READABLE)
      if not ok or not fs.chmod(joined[name], READABLE) then
        return problem or ("cannot make %s readable"):format(joined[name])
      end
    end
  end
end

---@param runner client.AllocRunner
---@return string? problem
local function set_up(runner)
  local wanted, problem = runner.group.Networks[1], nil
  local known = tables.merge(environment.of_group(runner), runner.client.node_values)
  local function expand(text)
    return (text:gsub("%${([%w_.-]+)}", known))
  end
  local function word(text)
    text = expand(text)
    problem = text:find("[%s%c]") and ("%q is not one word"):format(text) or problem
    return text
  end
  ---@type drivers.Network
  local joined = {
    status = cni.status(""),
    hostname = wanted.Hostname ~= "" and word(wanted.Hostname) or default_hostname(runner),
  }
  local dns = wanted.DNS and {}
  for field, values in pairs(wanted.DNS or {}) do
    dns[field] = tables.map(values, word)
  end
  if problem then
    return problem
  elseif has_namespace(wanted.Mode) then
    local namespace, outcome = connect(runner, wanted, joined.hostname, expand)
    if not namespace then
      return tostring(outcome)
    end
    joined.namespace, joined.status = namespace, outcome --[[@as table]]
  end
  local transparent = transparent_proxy(runner)
  local consul_dns = transparent and transparent.name_server(runner)
  joined.status.DNS = dns or consul_dns and { Servers = { consul_dns } } or joined.status.DNS
  runner.state.Network, runner.network = joined.status, joined
  return write_files(runner, joined)
end

---@param runner client.AllocRunner
local function tear_down(runner)
  local saved, instance = runner.client.store:network(runner.id), maker(runner)
  if saved then
    attachment.undo(runner, saved)
  end
  if instance and has_namespace(runner.group.Networks[1].Mode) then
    instance:destroy_network(runner.alloc)
  end
  local ok, problem = netns.remove(NAMESPACES .. "/" .. runner.id)
  if not ok then
    logger:warn("cannot remove a network namespace", "alloc_id", runner.id, "error", problem)
  end
end

--- Runs `work` to its end, after any that was begun before.
---@param runner client.AllocRunner
---@param work fun(runner: client.AllocRunner): string?
---@return string? problem
local function complete(runner, work)
  local earlier, problem = under_way[runner], "an internal error, which is in the agent's log" ---@type async.Task?, string?
  under_way[runner] = async.spawn(function()
    if earlier then
      earlier:join()
    end
    problem = work(runner)
  end)
  under_way[runner]:join()
  return problem
end

---@param runner client.AllocRunner
---@return string? problem
function network.prepare(runner)
  local problem = complete(runner, set_up)
  return problem and "cannot set up the network: " .. problem
end

---@param runner client.AllocRunner
function network.clean_up(runner)
  complete(runner, tear_down)
end

return network
