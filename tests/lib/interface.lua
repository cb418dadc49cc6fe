--- Everything that a program may be written against, as a set of parts for each subject.
local catalog = require("cmd.lib.catalog")
local flags = require("cmd.lib.flags")
local tables = require("util.tables")

local interface = {}

local function add_routes(all)
  for _, method in pairs(require("api").all()) do
    for _, route in ipairs(method.routes) do
      local path = route.path:gsub("%b{}", "*") .. (route.flag and "?" .. route.flag or "")
      all[("route %s %s"):format(route.verb, path)] = tables.set(tables.keys(method.query or {}))
    end
  end
end

local function add_commands(all)
  for name, command in pairs(catalog.all()) do
    local accepted = {}
    for flag, declared in pairs(flags.by_name(command)) do
      accepted[flag] = not declared.refused and not tables.find(flags.general, 1, flag) or nil
    end
    all["command " .. name] = accepted
  end
  all["general flags"] = tables.set(tables.map(flags.general, function(flag)
    return flag[1]
  end))
  all["aliases"] = tables.set(tables.keys(catalog.aliases))
end

local function add_blocks(all, path, record)
  all[path] = {}
  for name, entry in pairs(require("hcl.layout").of(record).entries) do
    all[path][name] = true
    if entry.record and not path:find(" " .. name .. " ", 1, true) then
      add_blocks(all, path .. " " .. name, entry.record)
    end
  end
end

--- The SDK, the records that it and the HTTP API carry, and what scripts and plugins are given.
local function add_lua(all)
  for _, text in pairs(require("sdk.luals").files()) do
    local class
    for line in text:gmatch("[^\n]+") do
      local owner, member = line:match("^function ([%w_.]+)[.:]([%w_]+)%(")
      class = line:match("^%-%-%-@class ([%w_.]+)") or class
      owner, member = owner or class, member or line:match("^%-%-%-@field ([%w_]+)")
      if member then
        all["lua " .. owner] = tables.merge(all["lua " .. owner], { [member] = true })
      end
    end
  end
end

function interface.current()
  local all = {}
  add_routes(all)
  add_commands(all)
  require("schema.config")
  add_blocks(all, "config", "AgentConfig")
  add_blocks(all, "job", "Job")
  add_lua(all)
  return all
end

function interface.format(all)
  local lines = {}
  for subject, parts in tables.sorted(all) do
    lines[#lines + 1] = table.concat({ subject .. ":", table.unpack(tables.keys(parts)) }, " ") .. "\n"
  end
  return table.concat(lines)
end

--- What a listing has, and `all` lacks.
function interface.missing(listing, all)
  local missing = {}
  for subject, parts in listing:gmatch("([^\n]-):( ?[^:\n]*)\n") do
    for part in parts:gmatch("%S+") do
      missing[#missing + 1] = all[subject] and not all[subject][part] and subject .. ": " .. part or nil
    end
    missing[#missing + 1] = not all[subject] and subject or nil
  end
  return missing
end

return interface
