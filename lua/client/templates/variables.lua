--- The template functions that read variables, and the values that they give.
local json = require("json")
local sprig_time = require("template.sprig.time")
local strings = require("util.strings")
local tables = require("util.tables")
local values = require("template.values")
local watches = require("client.templates.watches")

local variables = {}

---@param name string of the Go type
---@param shown string the field that stands for the whole, when it is printed
---@param in_json string? the same in JSON
---@return table metatable
local function struct(name, shown, in_json)
  return {
    __name = name,
    __tostring = function(value)
      return tostring(value[shown])
    end,
    __json = in_json and function(value)
      return value[in_json]
    end,
  }
end

local Item, Moment = struct("NomadVarItem", "Value", "Value"), struct("nanoTime", "Time", "UnixNano")
local Meta, Parent = struct("NomadVarMeta", "Path"), { __name = "NomadVariable" }
local Tuple = {
  __name = "NomadVarsTuple",
  __tostring = function(tuple)
    return ("{%s %s}"):format(tuple.K, tuple.V)
  end,
}

---@param data table VariableMetadata
---@return table
local function metadata(data)
  local meta = { Namespace = data.Namespace, Path = data.Path }
  meta.CreateIndex, meta.ModifyIndex = data.CreateIndex, data.ModifyIndex
  for _, name in ipairs({ "CreateTime", "ModifyTime" }) do
    meta[name] =
      setmetatable({ UnixNano = data[name], Time = sprig_time.dateModify(data[name] .. "ns", 0) }, Moment)
  end
  return setmetatable(meta, Meta)
end

--- A map of the items, with Nomad's helpers beside them. As there, a name that is absent gives an empty item.
---@param data table VariableDecrypted
---@param strict boolean an absent name is an error
---@return table
local function items_of(data, strict)
  local items, meta = {}, metadata(data)
  local parent = setmetatable(tables.merge(meta, { Items = items, Metadata = meta }), Parent)
  local helpers =
    { Metadata = meta, Parent = parent, Keys = json.array(), Values = json.array(), Tuples = json.array() }
  -- The parent holds the items, so it is no field of theirs: a value that holds itself cannot be printed.
  local Child = tables.merge(Item, { __index = { Parent = parent } })
  local function item(name, value)
    return setmetatable({ Key = name, Value = value, Metadata = meta }, Child)
  end
  for name, value in tables.sorted(data.Items) do
    items[name] = item(name, value)
    table.insert(helpers.Keys, name)
    table.insert(helpers.Values, value)
    table.insert(helpers.Tuples, setmetatable({ K = name, V = value }, Tuple))
  end
  return setmetatable(items, {
    __index = function(_, name)
      return helpers[name] or not strict and type(name) == "string" and item("", "") or nil
    end,
  })
end

--- Adds the functions for one rendering.
---@param functions table<string, function>
---@param rendering client.Rendering
function variables.add(functions, rendering)
  local task, client = rendering.task, rendering.task.owner.client

  --- `query` is "path[@namespace[.region]]". The task asks as itself, so it shares the answer with no other.
  ---@param kind "block"|"get"|"list"
  ---@param query string
  ---@param needed boolean the template waits while the answer is empty
  ---@return table
  local function ask(kind, query, needed)
    local path, namespace, region = values.text(query):match("^([^@]*)@?([^.]*)%.?(.*)$")
    path = strings.trim(strings.trim(path), "/")
    local request = {
      Namespace = namespace ~= "" and namespace or task.owner.alloc.Namespace,
      Region = region ~= "" and region or client.settings.agent.Region,
      [kind == "list" and "Prefix" or "Path"] = path,
    }
    local name = ("nomad.var.%s(%s@%s.%s)"):format(kind, path, request.Namespace, request.Region)
    local asker = watches.query(client, kind == "list" and "Variables.List" or "Variables.Read", request)
    local answer =
      rendering.depend(name, asker, client.settings.client.TemplateConfig.NomadRetry.Attempts, task)
    if needed and answer and not next(answer) then
      rendering.await(name)
    end
    task.hidden[name] = answer and answer.Items
    return answer or {}
  end

  function functions.nomadVar(query)
    local data = values.text(query) ~= "" and ask("block", query, true) or {}
    return data.Path and items_of(data, assert(rendering.parsed).options.strict) or nil
  end

  function functions.nomadVarExists(query)
    return values.text(query) ~= "" and ask("get", query, false).Path ~= nil
  end

  function functions.nomadVarList(query)
    return json.array(tables.map(ask("list", query or "", false), metadata))
  end

  function functions.nomadVarListSafe(query)
    return json.array(tables.map(ask("list", query or "", true), metadata))
  end
end

return variables
