--- Shows the rows of a server's files as JSON.
local async = require("async")
local codec = require("core.codec")
local file = require("core.file")
local files = require("util.files")
local json = require("json")
local keys = require("server.state.keys")
local schema = require("schema")

local dump = {}

local NAMES = { [keys.PLACE] = "node_profiles", [keys.PLACE + 1] = "node_usage" }
for name, key in pairs(keys) do
  if type(key) == "function" and name ~= "number" and name ~= "last_part" then
    NAMES[key():byte()] = name
  end
end

---@param id integer
---@return string name such as JobVersions
function dump.table_name(id)
  return (("_" .. (NAMES[id] or ("table" .. id))):gsub("_(%l)", string.upper))
end

---@param bytes string
---@return string json text if it is that, else its bytes in hex
local function scalar(bytes)
  local is_text = utf8.len(bytes) and not bytes:find("[\1-\8\11-\31]")
  return json.encode(is_text and bytes:gsub("\0", "/") or "0x" .. require("core.crypto").hex(bytes))
end

---@param value string
---@return string json
local function shown(value)
  local any = schema.type("any")
  local ok, text = pcall(any.to_json, any, codec.raw(value))
  return value:find("^[\x80-\x8f\xde\xdf]") and ok and text or scalar(value)
end

---@param key string
---@param value string? nil for a delete
---@return string json
function dump.row(key, value)
  local name = scalar((key:sub(2):gsub("\0$", "")))
  local rest = value and '"Value":' .. shown(value) or '"Deleted":true'
  return ('{"Table":"%s","Key":%s,%s}'):format(dump.table_name(key:byte()), name, rest)
end

--- Prints a state, a row on each line.
---@param cli cmd.Session
---@param read fun(visit: core.RowVisitor): integer?, string?
function dump.print_state(cli, read)
  local before = '{"Rows":[\n'
  local index = cli:must(
    "Error reading the state",
    read(function(key, value)
      assert(io.stdout:write(before, dump.row(key, value)))
      before = ",\n"
    end)
  )
  cli:write(('%s\n],"Index":%d}\n'):format(before == ",\n" and "" or before, index))
end

--- Finds and locks the directory of a server that is not running.
---@param cli cmd.Session
---@param path string its data_dir, or the directory in it
---@return core.File lock, string directory
function dump.lock_server(cli, path)
  local stat = require("core.fs").stat
  local directory = stat(path .. "/log.mdb") and path or path .. "/server"
  if not (stat(directory .. "/log.mdb") and stat(directory .. "/state.mdb")) then
    cli:fail("%s is not the data directory of a drover server", path)
  end
  local lock = cli:must("Error opening the directory", file.open(directory, "directory"))
  if not lock:lock() then
    cli:fail("%s is in use: stop the server first", directory)
  end
  return lock, directory
end

--- Checks a saved snapshot, and runs `body` with the path of its state, beside which it may put other files.
---@param cli cmd.Session
---@param failure string
---@param path string
---@param body fun(state: string, meta: table, created: integer)
function dump.with_snapshot(cli, failure, path, body)
  local directory = cli:must(failure, files.temporary_directory("drover-snapshot-"))
  local _ <close> = async.defer(function()
    files.remove_tree(directory)
  end)
  local state = directory .. "/state"
  body(state, cli:must(failure, require("snapshot.archive").unpack(path, state)))
end

--- Replaces a saved snapshot with one that has no root keys.
---@param cli cmd.Session
---@param path string
function dump.redact(cli, path)
  local failure = "Error redacting snapshot"
  dump.with_snapshot(cli, failure, path, function(unpacked, meta)
    local state <close> = cli:must(failure, file.open(unpacked))
    local dropped, fresh = keys.root_keys() .. keys.active_root_key(), path .. ".redacted"
    cli:must(failure, require("core.dump").copy_without(state:fd(), unpacked .. ".new", dropped))
    local _ <close> = async.defer(function()
      os.remove(fresh)
    end)
    cli:must(failure, require("core.fs").write(fresh, "", tonumber("600", 8)))
    cli:must(failure, require("snapshot.archive").pack(unpacked .. ".new", fresh, meta))
    cli:must(failure, os.rename(fresh, path))
  end)
end

return dump
