--- The template functions that read from Consul. A query that fails is tried for ever, and its last answer stands.
local async = require("async")
local consul = require("consul")
local consul_values = require("client.templates.consul_values")
local duration = require("util.duration")
local events = require("client.events")
local json = require("json")
local scope = require("consul.scope")
local tables = require("util.tables")
local tokens = require("consul.tokens")
local url = require("net.url")
local values = require("template.values")
local logger = require("log").named("client.template")

local read, text = consul_values.read, values.text

--- Between two queries of one watch; the second is for what Consul cannot wait on.
local PACE, POLL_INTERVAL = 100 * duration.MILLISECOND, 15 * duration.SECOND

local PARAMETERS = tables.set({ "ns", "partition", "peer", "sameness-group" })
local STATUSES = tables.set({ "any", "passing", "warning", "critical", "maintenance" })

--- Splits "SUBJECT?PARAMETERS@DATACENTER~NEAR".
---@param given string
---@param with_near boolean?
---@return string subject, table<string, any> query
local function parse(given, with_near)
  local rest, near = text(given):match(with_near and "^([^~]*)~?(.*)$" or "^(.*)()$")
  local subject, parameters, datacenter = rest:match("^([^?@]*)%??([^@]*)@?(.*)$")
  local query = values.must(url.parse_query(parameters)) ---@type table<string, any>
  for name in pairs(query) do
    values.must(PARAMETERS[name], ("invalid query parameter %q in %q"):format(name, given))
  end
  query.dc, query.near = datacenter ~= "" and datacenter or nil, with_near and near ~= "" and near or nil
  return subject, query
end

---@class client.ConsulQuery
---@field path string|fun(call: function): string?, string? a function finds it out
---@field query table?
---@field read fun(value: any, nearest: boolean): any
---@field refine (fun(value: any, call: function): any)?
---@field optional boolean? there may be no such thing

--- A task with no identity for Consul reads as Consul's anonymous user, never with the agent's token.
---@param cluster consul.Cluster
---@param namespace string?
---@param wanted client.ConsulQuery
---@param task client.TaskRunner
---@param index integer
---@return any value, integer|string|nil
local function fetch(cluster, namespace, wanted, task, index)
  local settings, caller = task.owner.client.settings.client.TemplateConfig, tokens.of_task(task) or cluster
  local function call(path, request)
    return caller:call(
      "GET",
      path,
      tables.merge(request, { token = "", namespace = (wanted.query or {}).ns or namespace })
    )
  end
  local path, problem, reply, value = wanted.path, nil, nil, nil ---@type any, string?, consul.Reply?, any
  if type(path) == "function" then
    path, problem = path(call)
  end
  if path then
    reply, problem = call(path, {
      query = tables.merge(wanted.query, { stale = index > 0 and settings.MaxStale ~= 0 and "" or nil }),
      index = index,
      wait = settings.BlockQueryWaitTime,
      optional = wanted.optional,
      shape = function(found)
        value = wanted.read(found, (wanted.query or {}).near ~= nil)
        return true
      end,
    })
  end
  if not reply or reply.last_contact > settings.MaxStale and settings.MaxStale ~= 0 then
    return nil, problem or "Consul's answer is too stale"
  end
  value = value or wanted.read(nil, false)
  return wanted.refine and wanted.refine(value, call) or value, reply.index
end

---@param cluster consul.Cluster
---@param namespace string?
---@param name string
---@param wanted client.ConsulQuery
---@return client.Asker
local function asker(cluster, namespace, name, wanted)
  local said, blocks
  return function(index, task)
    local which, value, detail = async.race(function()
      async.sleep(index == 0 and 0 or blocks and PACE or POLL_INTERVAL)
      return fetch(cluster, namespace, wanted, task, blocks and index or 0)
    end, function()
      cluster.reloaded:wait()
    end)
    -- An index that goes back, as from a restored Consul or a server that lags, starts the watch afresh.
    if which == 2 or value ~= nil and blocks and detail < index then
      value, detail = fetch(cluster, namespace, wanted, task, 0)
    end
    if value ~= nil then
      said, blocks = nil, detail > 0
      return value, math.max(detail, 1)
    elseif detail ~= said then
      said = detail
      logger:warn("a query failed, and will be tried again", "query", name, "error", detail)
      if not task.handle and not task:is_dead() then
        task:emit(events.template(("Cannot read %s, and will try again: %s"):format(name, detail)))
      end
    end
    return nil, detail
  end
end

---@param call function
---@return string? path, string? problem
local function own_node(call)
  local reply, problem = call("agent/self", {
    shape = function(agent)
      return text(agent.Config.NodeName)
    end,
  })
  return reply and "catalog/node/" .. reply.value.Config.NodeName, problem
end

---@param datacenters string[]
---@param call function
---@return string[]
local function reachable(datacenters, call)
  return json.array(tables.filter(datacenters, function(name)
    return call("catalog/services", { query = { dc = name } })
  end))
end

---@param functions table<string, function>
---@param ask fun(kind: string, subject: string, wanted: client.ConsulQuery): any, string
---@param await fun(name: string)
local function add_keys(functions, ask, await)
  local function entries(kind, given, recurse)
    local key, query = parse(given)
    key, query.recurse = key:gsub("^/+", ""), recurse
    local found, name =
      ask(kind, given, { path = "kv/" .. key, query = query, read = read.pairs, optional = true })
    return found, name, key
  end

  ---@return table? pair, string? name
  local function pair_at(kind, given)
    if text(given) ~= "" then
      local found, name = entries(kind, given)
      return (found or {})[1], name
    end
  end

  function functions.key(given)
    local pair, name = pair_at("kv.block", given)
    if name and not pair then
      await(name)
    end
    return pair and pair.Value or ""
  end

  function functions.keyExists(given)
    return pair_at("kv.get", given) ~= nil
  end

  function functions.keyOrDefault(given, default)
    local pair = pair_at("kv.get", given)
    return pair and pair.Value ~= "" and pair.Value or text(default)
  end

  for name, how in pairs({
    ls = {},
    tree = { deep = true },
    safeLs = { safe = true },
    safeTree = { deep = true, safe = true },
  }) do
    functions[name] = function(given)
      if text(given) == "" then
        return json.array()
      end
      local found, asked, prefix = entries("kv.list", given, "")
      found = read.beneath(found or {}, prefix, how.deep)
      if how.safe and not found[1] then
        await(asked)
      end
      return found
    end
  end
end

---@param functions table<string, function>
---@param ask fun(kind: string, subject: string, wanted: client.ConsulQuery): any, string
local function add_catalogue(functions, ask)
  -- `service "[tag.]name[?parameters][@datacenter][~near][|statuses]"`; the statuses may be a second argument.
  for _, kind in ipairs({ "service", "connect" }) do
    functions[kind] = function(...)
      local given, filter = table.concat(tables.map({ ... }, text), "|"):match("^([^|]*)|?(.*)$")
      local subject, query = parse(given, true)
      local tag, name = subject:match("^(.+)%.([^.]+)$")
      local statuses = {}
      for status in (filter == "" and "passing" or filter):gmatch("[^,%s]+") do
        statuses[status] = values.must(STATUSES[status], ("invalid filter %q"):format(status))
      end
      query.tag, query.passing = tag, tables.deep_equal(statuses, { passing = true }) and 1 or nil
      local wanted =
        { path = ("health/%s/%s"):format(kind, name or subject), query = query, read = read.instances }
      local found = subject ~= ""
        and ask("health." .. kind, given .. (query.passing and "|passing" or "|any"), wanted)
      return json.array(tables.filter(found or {}, function(instance)
        return statuses.any or statuses[instance.Status]
      end))
    end
  end

  for _, name in ipairs({ "services", "nodes" }) do
    functions[name] = function(given)
      local subject, query = parse(given or "", name == "nodes")
      values.must(subject == "" or nil, ("invalid format: %q"):format(given))
      return ask(
        "catalog." .. name,
        given or "",
        { path = "catalog/" .. name, query = query, read = read[name] }
      ) or json.array()
    end
  end

  function functions.node(given)
    local name, query = parse(given or "")
    local path = name ~= "" and "catalog/node/" .. name or own_node
    return (ask("catalog.node", given or "", { path = path, query = query, read = read.node }))
  end

  function functions.datacenters(only_reachable)
    local wanted =
      { path = "catalog/datacenters", read = read.datacenters, refine = only_reachable and reachable }
    return ask("catalog.datacenters", only_reachable and "reachable" or "", wanted) or json.array()
  end
end

---@param functions table<string, function>
---@param ask fun(kind: string, subject: string, wanted: client.ConsulQuery): any, string
local function add_mesh(functions, ask)
  function functions.caRoots()
    return ask("connect.caroots", "", { path = "agent/connect/ca/roots", read = read.roots }) or json.array()
  end

  function functions.caLeaf(service)
    return (
      ask("connect.caleaf", text(service), { path = "agent/connect/ca/leaf/" .. service, read = read.leaf })
    )
  end

  function functions.peerings(given)
    local wanted = { path = "peerings", query = select(2, parse(given or "")), read = read.peerings }
    return ask("list.peerings", given or "", wanted) or json.array()
  end

  function functions.partitions()
    return ask("list.partitions", "", { path = "partitions", read = read.partitions }) or json.array()
  end

  for _, kind in ipairs({ "exported", "imported" }) do
    functions[kind .. "Services"] = function(partition)
      local query = { partition = text(partition or "") ~= "" and partition or nil }
      local wanted = { path = kind .. "-services", query = query, read = read[kind] }
      return ask(("list.%sServices"):format(kind), partition or "", wanted) or json.array()
    end
  end
end

---@param rendering client.Rendering
---@return table<string, function>
return function(rendering)
  local task, functions = rendering.task, tables.merge(consul_values.functions)
  local cluster_name, namespace = scope(task.owner, task)

  -- Tasks share a watch if their tokens may do the same.
  local function ask(kind, subject, wanted)
    local cluster, problem = consul.cluster(task.owner.client.settings.agent, cluster_name)
    cluster = values.must(cluster, ("it needs Consul, and %s"):format(problem))
    local login = tokens.of_task(task)
    local name = (subject == "" and kind or ("%s(%s)"):format(kind, subject))
      .. (cluster_name ~= "default" and " of " .. cluster_name or "")
      .. (namespace and " in " .. namespace or "")
    local reader = login and ((login:held() or {}).Grants or task.owner.id .. task.name) or "anonymous"
    return rendering.depend(name, asker(cluster, namespace, name, wanted), 0, reader), name
  end

  add_keys(functions, ask, rendering.await)
  add_catalogue(functions, ask)
  add_mesh(functions, ask)
  return functions
end
