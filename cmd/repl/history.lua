--- What was typed before. It is kept in a file that only the user can read, an entry a line, as JSON strings.
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local tables = require("util.tables")

local history = {}

local KEPT = 1000
local PRIVATE_FILE, PRIVATE_FOLDER = tonumber("600", 8), tonumber("700", 8)

---@class repl.History
---@field [integer] string oldest first
---@field package path string?
local History = {}
History.__index = History

---@param path string? nothing is saved without one
---@return repl.History, string? problem
function history.open(path)
  local self, entries = setmetatable({}, History), {}
  if not path then
    return self
  end
  local text = files.read(path)
  for line in (text or ""):gmatch("[^\n]+") do
    local entry = json.decode(line)
    entries[#entries + 1] = type(entry) == "string"
        and utf8.len(entry)
        and not entry:find("[\0-\9\11-\31]")
        and entry
      or nil
  end
  table.move(entries, math.max(#entries - KEPT + 1, 1), #entries, 1, self)
  local ok, problem = files.make_directories(files.directory_of(path), PRIVATE_FOLDER)
  if ok and (not text or #entries > 2 * KEPT) then
    ok, problem = fs.write(path, table.concat(tables.map(self, json.encode), "\n") .. "\n", PRIVATE_FILE)
  end
  self.path = ok and path or nil
  return self, problem
end

--- An entry that starts with a space is not saved, so that a secret can be typed.
---@param entry string
function History:add(entry)
  if not entry:find("%S") or entry == self[#self] then
    return
  end
  self[#self + 1] = entry
  local file <close> = self.path and not entry:find("^ ") and fs.stat(self.path) and io.open(self.path, "a")
    or nil
  if file then
    file:write(json.encode(entry) .. "\n")
  end
end

return history
