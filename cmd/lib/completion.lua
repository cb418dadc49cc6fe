--- What may follow on a command line. It comes from what commands declare: their flags, and the names in
--- their `usage`, where <job>, <node>, <allocation> and the other kinds of cmd.lib.names are looked up.
local catalog = require("cmd.lib.catalog")
local flags = require("cmd.lib.flags")
local fs = require("core.fs")
local names = require("cmd.lib.names")
local session = require("cmd.lib.session")
local tables = require("util.tables")

local completion = {}

local FILES = tables.set({ "path", "file", "filename", "directory", "payload" })

--- What a vague name stands for in a group.
local IN_GROUP = {
  ["acl policy"] = { name = "acl_policy" },
  namespace = { name = "namespace" },
  ["node pool"] = { name = "pool" },
  var = { path = "variable", prefix = "variable" },
}

--- Splits as a shell does, and expands nothing. The last word is the one being typed, perhaps empty.
---@param line string
---@return string[]
function completion.split(line)
  local words, word, quote, escaped = {}, nil, nil, false
  for char in line:gmatch(".") do
    if escaped then
      word, escaped = word .. char, false
    elseif char == quote or not quote and (char == "'" or char == '"') then
      word, quote = word or "", not quote and char or nil
    elseif char == "\\" and quote ~= "'" then
      word, escaped = word or "", true
    elseif quote or char:find("%S") then
      word = (word or "") .. char
    else
      words[#words + 1], word = word, nil
    end
  end
  words[#words + 1] = word or ""
  return words
end

---@param prefix string
---@return string[]
local function paths(prefix)
  local folder, found = prefix:match("^.*/") or "", {}
  local place = folder:gsub("^~/", function()
    return (os.getenv("HOME") or "") .. "/"
  end)
  for _, name in ipairs(fs.list(place == "" and "." or place) or {}) do
    if not name:find("^%.") or prefix:sub(#folder + 1):find("^%.") then
      found[#found + 1] = folder .. name .. ((fs.stat(place .. name) or {}).kind == "directory" and "/" or "")
    end
  end
  return found
end

---@param cli cmd.Session
---@param kinds string such as "job" or "job|node"
---@param prefix string
---@return string[]
local function of_kinds(cli, kinds, prefix)
  local found, meanings = {}, IN_GROUP[cli.name:match("^(.*) ")] or {}
  for word in kinds:gmatch("[^|]+") do
    local kind = meanings[word] or word
    tables.extend(
      found,
      FILES[kind] and paths(prefix) or names.has(kind) and names.of(cli.client, kind, prefix) or {}
    )
  end
  return found
end

---@param cli cmd.Session
---@param flag cmd.Flag
---@param prefix string
---@return string[]
local function values_of(cli, flag, prefix)
  local name = flag[1]:gsub("^node%-pool$", "pool")
  return flag.choices
    or flag[2] == "bool" and { "true", "false" }
    or flag.value == "path" and paths(prefix)
    or names.has(name) and of_kinds(cli, name, prefix)
    or {}
end

--- Goes over a command's words leniently, and keeps the flags that say where the agent is.
---@param known table<string, cmd.Flag>
---@param words string[]
---@return table options, string[] args, cmd.Flag? waiting for its value
local function read_words(known, words)
  local options, args, waiting = {}, {}, nil
  for _, word in ipairs(words) do
    local name, equals, text = word:match("^%-%-?([^=]+)(=?)(.*)$")
    if waiting then
      options[waiting[1]:gsub("-", "_")], waiting = word, nil
    elseif args[1] or not name then
      args[#args + 1] = word
    elseif known[name] and known[name][2] == "bool" then
      options[name:gsub("-", "_")] = text ~= "false"
    elseif equals == "" then
      waiting = known[name]
    else
      options[name:gsub("-", "_")] = text
    end
  end
  return options, args, waiting
end

---@param name string
---@param command cmd.Command
---@param words string[] those that are complete
---@param typed string
---@return string[]
local function after_command(name, command, words, typed)
  local known = flags.by_name(command)
  local options, args, waiting = read_words(known, words)
  local cli = session.new(name, options)
  local lead, flag_name, value = typed:match("^(%-%-?([^=]+)=)(.*)$")
  if waiting then
    return values_of(cli, waiting, typed)
  elseif lead and not args[1] then
    return tables.map(known[flag_name] and values_of(cli, known[flag_name], value), function(found)
      return lead .. found
    end)
  elseif typed:find("^%-") and not args[1] then
    local dashes, found = typed:match("^%-%-?"), {}
    for key, flag in pairs(known) do
      found[#found + 1] = not flag.refused and dashes .. key or nil
    end
    return tables.extend(found, { dashes .. "help" })
  end
  local own = command.complete and command.complete(args, cli)
  local places, usage = {}, command.usage or ""
  for kinds in usage:gmatch("<(.-)>") do
    places[#places + 1] = kinds
  end
  return own or of_kinds(cli, places[#args + 1] or usage:find("%.%.%.%]?$") and places[#places] or "", typed)
end

--- The words that could be the last of a line.
---@param line string from the program's name up to the cursor
---@return string[]
function completion.of(line)
  local words = completion.split(line)
  local typed = table.remove(words)
  if not table.remove(words, 1) then
    return {}
  end
  local name, command, rest = catalog.find(words)
  local found = command and after_command(name, command, rest, typed)
    or not rest[1] and tables.keys(catalog.members(name))
    or {}
  return tables.keys(tables.set(tables.filter(found, function(word)
    return type(word) == "string" and word:sub(1, #typed) == typed and not word:find("%c")
  end)))
end

return completion
