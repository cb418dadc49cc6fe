--- The functions of a task's templates: the libraries, and those that ask about the task or the cluster.
local json = require("json")
local paths = require("client.paths")
local tables = require("util.tables")
local template = require("template")
local values = require("template.values")
local watches = require("client.templates.watches")

local text = values.text

--- Their module is loaded when one is called.
local OF_CONSUL =
  [[key keyExists keyOrDefault ls safeLs tree safeTree node nodes service services connect caRoots caLeaf
  datacenters peerings partitions exportedServices importedServices byKey byMeta byPort explode]]

--- Functions that a template may name, and why a call of one fails.
local ABSENT = {
  ["it needs a vault block in the task"] = "secret secrets pkiCert",
}

---@param reason string
---@return fun()
local function refusing(reason)
  return function()
    error(reason, 0)
  end
end

local LIBRARY = tables.merge(require("template.helpers"), (require("template.spew")))
LIBRARY.new_scratch = nil
for name, call in pairs(require("template.sprig")) do
  LIBRARY["sprig_" .. name] = call
end
for reason, names in pairs(ABSENT) do
  for name in names:gmatch("%S+") do
    LIBRARY[name] = refusing(reason)
  end
end

local Instance, Listed = { __name = "NomadService" }, { __name = "NomadServicesSnippet" }

---@param tags string[]?
---@return string[]
local function sorted_tags(tags)
  return json.array(tables.keys(tables.set(tags)))
end

---@param entries table[]
---@param tag string?
---@return table[]
local function instances(entries, tag)
  local found = json.array()
  for _, entry in ipairs(entries) do
    if not tag or tables.set(entry.Tags)[tag] then
      local instance = { Name = entry.ServiceName, Node = entry.NodeID, Tags = sorted_tags(entry.Tags) }
      for field in ("ID Address Port Datacenter JobID AllocID"):gmatch("%S+") do
        instance[field] = entry[field]
      end
      found[#found + 1] = setmetatable(instance, Instance)
    end
  end
  table.sort(found, function(a, b)
    return a.ID < b.ID
  end)
  return found
end

--- What one rendering has to give its functions.
---@class client.Rendering
---@field task client.TaskRunner
---@field env table<string, string>
---@field parsed template.Parsed?
---@field depend fun(name: string, ask: client.Asker, attempts: integer, owner: client.TaskRunner|string|nil): any nil while there is no answer
---@field await fun(name: string) the answer will not do, so the template waits for another

---@param rendering client.Rendering
---@return table<string, function>
return function(rendering)
  local task, client = rendering.task, rendering.task.owner.client
  local settings, namespace = client.settings.client.TemplateConfig, task.owner.alloc.Namespace
  local functions, scratch =
    setmetatable({}, { __index = LIBRARY }), require("template.helpers").new_scratch()

  ---@return table[]
  local function ask(name, method, request)
    request.Namespace = namespace
    local asker = watches.query(client, method, request)
    return rendering.depend(("%s in %s"):format(name, namespace), asker, settings.NomadRetry.Attempts) or {}
  end

  function functions.env(name)
    return client.node_values[text(name)] or rendering.env[name] or ""
  end

  function functions.envOrDefault(name, default)
    return client.node_values[text(name)] or rendering.env[name] or default
  end

  function functions.mustEnv(name)
    return values.must(
      functions.env(name) ~= "" and functions.env(name) or nil,
      ("%s is not set"):format(name)
    )
  end

  function functions.scratch()
    return scratch
  end

  function functions.file(path)
    local read = paths.reader(task, text(path), settings.DisableSandbox)
    return rendering.depend(
      ("file(%s) of %s/%s"):format(path, task.owner.id, task.name),
      watches.poll(read),
      1
    ) or ""
  end

  --- `nomadService "[tag.]name[@region]"`, or with a count and a key before that.
  function functions.nomadService(...)
    local count, key, query = nil, nil, ...
    if select("#", ...) == 3 then
      count, key, query = ...
    end
    local place, region = text(query):match("^([^@]+)@?(.*)$")
    local tag, name = values.must(place, "the service's name is missing"):match("^(.+)%.([^.]+)$")
    local choose = count and ("%d|%s"):format(values.int(count), text(key))
    local request = { ServiceName = name or place, Choose = choose, Region = region ~= "" and region or nil }
    local asked = ("nomad.service(%s%s%s)"):format(
      request.ServiceName,
      region ~= "" and "@" .. region or "",
      choose and ":" .. choose or ""
    )
    return instances(ask(asked, "ServiceRegistration.GetService", request), tag)
  end

  function functions.nomadServices()
    local space = ask("nomad.services", "ServiceRegistration.List", {})[1] or {}
    local listed = json.array(tables.map(space.Services, function(service)
      return setmetatable({ Name = service.ServiceName, Tags = sorted_tags(service.Tags) }, Listed)
    end))
    table.sort(listed, function(a, b)
      return a.Name < b.Name
    end)
    return listed
  end

  local of_consul
  for name in OF_CONSUL:gmatch("%S+") do
    functions[name] = function(...)
      of_consul = of_consul or require("client.templates.consul")(rendering)
      return of_consul[name](...)
    end
  end

  require("client.templates.variables").add(functions, rendering)
  require("client.templates.effects").add(functions, task)
  for name, call in pairs(task.definition.Vault and require("client.templates.vault") or {}) do
    functions[name] = function(...)
      return call(rendering, ...)
    end
  end

  function functions.executeTemplate(name, data)
    local parsed = assert(rendering.parsed)
    local body = values.must(parsed.defined[text(name)], ("no template %q"):format(name))
    return values.must(template.render(tables.merge(parsed, { body = body }), data))
  end

  for _, denied in ipairs(settings.FunctionBlacklist or settings.FunctionDenylist or {}) do
    for name in pairs(tables.merge(LIBRARY, functions)) do
      if require("util.glob").matches(denied, name) then
        functions[name] = refusing("function is disabled")
      end
    end
  end
  return functions
end
