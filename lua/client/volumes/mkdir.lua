--- The built-in plugin: a directory in `host_volumes_dir` that is named by the volume's ID.
local disk = require("client.disk")
local fs = require("core.fs")
local strings = require("util.strings")
local tables = require("util.tables")

local PRIVATE, UNCHANGED = tonumber("700", 8), -1

--- For each parameter: its form, its base, and how that is said.
local PARAMETERS = {
  mode = { "^0?[0-7]?[0-7]?[0-7]?[0-7]$", 8, 'an octal mode such as "0755"' },
  uid = { "^%d%d?%d?%d?%d?%d?%d?%d?%d?$", 10, "a user's number" },
  gid = { "^%d%d?%d?%d?%d?%d?%d?%d?%d?$", 10, "a group's number" },
}

---@param given table<string, string>?
---@return table<string, integer>?, string?
local function parse(given)
  local values = {}
  for name, text in tables.sorted(given) do
    local form = PARAMETERS[name]
    if not form then
      return nil, ("unknown mkdir parameter: %q"):format(name)
    elseif not text:find(form[1]) then
      return nil, ("invalid value for %q: %q is not %s"):format(name, text, form[3])
    end
    values[name] = tonumber(text, form[2])
  end
  return values
end

---@param path string
---@param values table<string, integer>
---@return true?, string?
local function set_rights(path, values)
  local ok, problem = true, nil ---@type true?, string?
  if values.uid or values.gid then
    ok, problem = fs.chown(path, values.uid or UNCHANGED, values.gid or UNCHANGED)
  end
  if ok and values.mode then
    ok, problem = fs.chmod(path, values.mode)
  end
  return ok, problem
end

---@type client.VolumePlugin
return {
  create = function(client, volume, restoring)
    local parent = client.settings.volumes_dir
    local values, invalid = parse(volume.Parameters)
    if not values then
      return nil, invalid
    end
    local path = parent .. "/" .. volume.ID
    local ok, problem, code = fs.mkdir(path, PRIVATE)
    local new = ok
    -- Tasks may have changed its rights since, and a restart of the agent must not undo that.
    if new or code == "EEXIST" and not restoring then
      ok, problem = set_rights(path, values)
    elseif code == "EEXIST" then
      ok, problem = true, nil
    end
    if new and ok then
      ok, problem = client.store:sync(parent)
    elseif new then
      disk.remove(path)
    end
    return ok and { path = path, bytes = 0 }, problem
  end,
  delete = function(client, volume)
    -- It is where it was made, even if host_volumes_dir has changed since.
    local made = strings.after_last(volume.HostPath, "/") == volume.ID and volume.HostPath
    return disk.remove(made or client.settings.volumes_dir .. "/" .. volume.ID)
  end,
}
