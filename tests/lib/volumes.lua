--- For tests of host volumes.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local volumes = {}

--- It notes each call in `calls`, and first runs the script `before-OPERATION`, if there is one.
local PLUGIN = [[#!/bin/sh
[ "$1" = fingerprint ] && exec echo '{"version": "1.0.0"}'
here=$DHV_PLUGIN_DIR
echo "$1 $DHV_VOLUME_NAME" >> "$here/calls"
[ -e "$here/before-$1" ] && . "$here/before-$1"
case $1 in
  create) mkdir -p -m 777 "$here/$DHV_VOLUME_ID"; echo "{\"path\": \"$here/$DHV_VOLUME_ID\", \"bytes\": 5}" ;;
  delete) rm -rf "$here/$DHV_VOLUME_ID" ;;
esac
]]

local Shelf = {}
Shelf.__index = Shelf

--- A plugin called "shelf". A client needs its `config`.
function volumes.shelf()
  local directory = test.directory()
  assert(fs.write(directory .. "/shelf", PLUGIN, tonumber("755", 8)))
  local config = block("client", ('host_volume_plugin_dir = "%s"'):format(directory))
  return setmetatable({ directory = directory, config = config }, Shelf)
end

function Shelf:before(operation, script)
  assert(files.replace(self.directory .. "/before-" .. operation, script or ""))
end

function Shelf:calls(line)
  return select(2, (files.read(self.directory .. "/calls") or ""):gsub(line .. "\n", ""))
end

function Shelf:has(volume)
  return fs.stat(self.directory .. "/" .. volume.ID) ~= nil
end

function volumes.spec(name, plugin, ...)
  return ('type = "host"\nname = "%s"\nplugin_id = "%s"\n%s\n'):format(
    name,
    plugin,
    table.concat({ ... }, "\n")
  )
end

function volumes.find(agent, name)
  return tables.find(agent:get("/v1/volumes?type=host"), "Name", name)
end

--- Creates a volume through the CLI, which waits until it is ready.
function volumes.create(agent, ...)
  local output = agent:cli({ "volume", "create", "-" }, { stdin = volumes.spec(...) }).stdout
  return agent:get("/v1/volume/host/" .. output:match("with ID (%S+)"))
end

function volumes.request(label, source, ...)
  return block(('volume "%s"'):format(label), 'type = "host"', ('source = "%s"'):format(source), ...)
end

function volumes.mount(label, destination, ...)
  return block(
    "volume_mount",
    ('volume = "%s"'):format(label),
    ('destination = "%s"'):format(destination),
    ...
  )
end

function volumes.static(name, path, ...)
  return block("client", block(('host_volume "%s"'):format(name), ('path = "%s"'):format(path), ...))
end

return volumes
