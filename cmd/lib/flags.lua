--- Command-line flags, read as Go programs read them: `-name value`, `-name=value` or with two dashes,
--- up to the first word that is no flag.
local flags = {}

--- `{ name, kind, doc }`. Its value is `options.name`, with underscores for dashes: nil if it is not
--- given and has no default, but a `list`, which may be repeated, is then empty.
---@class cmd.Flag
---@field [1] string
---@field [2] "bool"|"string"|"int"|"uint"|"float"|"duration"|"list"
---@field [3] string
---@field default any
---@field value string? what help calls its value
---@field choices string[]? for completion
---@field refused string? it is Nomad's, and this is why drover cannot honour it

--- Flags that a command can list by name.
---@type table<string, cmd.Flag>
-- stylua: ignore
local COMMON = {
  detach = { "detach", "bool", "Print the evaluation's ID and return, without following it." },
  filter = { "filter", "string", "List only what matches this expression.", value = "expression" },
  json = { "json", "bool", "Print JSON." },
  ["log-include-location"] = { "log-include-location", "bool", "", refused = "drover's log has no source lines" },
  ["page-token"] = { "page-token", "string", "Start at this page, as named by the one before.", value = "token" },
  ["per-page"] = { "per-page", "uint", "List at most this many.", value = "count" },
  t = { "t", "string", "Print through a Go template.", value = "template" },
  ui = { "ui", "bool", "Open the same in the web UI." },
  verbose = { "verbose", "bool", "Show whole IDs, exact times and more detail." },
}

--- Every command that talks to an agent has these.
---@type cmd.Flag[]
-- stylua: ignore
flags.general = {
  { "address", "string", "The agent's address. Else DROVER_ADDR or NOMAD_ADDR, else http://127.0.0.1:4646.", value = "url" },
  { "region", "string", "The region to ask. Else DROVER_REGION or NOMAD_REGION, else the agent's own.", value = "name" },
  { "namespace", "string", "The namespace to work in; * lists all. Else DROVER_NAMESPACE or NOMAD_NAMESPACE, else default.", value = "name" },
  { "token", "string", "The secret of an ACL token. Else DROVER_TOKEN or NOMAD_TOKEN.", value = "secret" },
  { "no-color", "bool", "Never use colour. The same as setting NOMAD_CLI_NO_COLOR." },
  { "force-color", "bool", "Use colour even off a terminal. The same as setting NOMAD_CLI_FORCE_COLOR." },
  { "ca-cert", "string", "The authorities to trust, in PEM. Else DROVER_CACERT or NOMAD_CACERT, else the system's.", value = "path" },
  { "ca-path", "string", "A directory of such files, if there is no -ca-cert. Else DROVER_CAPATH or NOMAD_CAPATH.", value = "path" },
  { "client-cert", "string", "The certificate to show. Else DROVER_CLIENT_CERT or NOMAD_CLIENT_CERT.", value = "path" },
  { "client-key", "string", "Its key. Else DROVER_CLIENT_KEY or NOMAD_CLIENT_KEY.", value = "path" },
  { "tls-server-name", "string", "The name to expect of the agent. Else DROVER_TLS_SERVER_NAME or NOMAD_TLS_SERVER_NAME.", value = "name" },
  { "tls-skip-verify", "bool", "Trust any certificate, which is unsafe. Else DROVER_SKIP_VERIFY or NOMAD_SKIP_VERIFY." },
}

-- stylua: ignore
local BOOLEANS = {
  ["1"] = true, t = true, T = true, ["true"] = true, TRUE = true, True = true,
  ["0"] = false, f = false, F = false, ["false"] = false, FALSE = false, False = false,
}
flags.BOOLEANS = BOOLEANS

---@param text string
---@return integer?
function flags.integer(text)
  local number = text:find("^[+-]?%d+$") and tonumber(text)
  return math.type(number) == "integer" and number or nil
end

--- By kind: the value of a text, or nil and what was expected.
---@type table<string, fun(text: string): any, string?>
local READERS = {
  bool = function(text)
    return BOOLEANS[text], "true or false"
  end,
  int = function(text)
    return flags.integer(text), "a whole number"
  end,
  uint = function(text)
    local number = flags.integer(text)
    return number and number >= 0 and number or nil, "a whole number, 0 or more"
  end,
  float = function(text)
    return tonumber(text), "a number"
  end,
  duration = function(text)
    return require("util.duration").parse(text), "a duration such as 30s"
  end,
  string = tostring,
  list = tostring,
}

---@param word string
---@return boolean
function flags.asks_for_help(word)
  return word == "-h" or word == "-help" or word == "--help"
end

--- A command's own flags.
---@param command cmd.Command
---@return cmd.Flag[]
function flags.of(command)
  local list = {}
  for position, flag in ipairs(command.flags or {}) do
    list[position] = type(flag) == "table" and flag or assert(COMMON[flag], flag)
  end
  return list
end

---@param flag cmd.Flag
---@return string
local function key_of(flag)
  return (flag[1]:gsub("-", "_"))
end

---@param command cmd.Command
---@return table options as they are when no flag is given
function flags.defaults(command)
  local options = {}
  for _, flag in ipairs(flags.of(command)) do
    options[key_of(flag)] = flag[2] == "list" and {} or flag.default
  end
  return options
end

---@param command cmd.Command
---@return table<string, cmd.Flag>
function flags.by_name(command)
  local known = {}
  for _, list in ipairs({ command.offline and {} or flags.general, flags.of(command) }) do
    for _, flag in ipairs(list) do
      known[flag[1]] = flag
    end
  end
  return known
end

---@param options table
---@param flag cmd.Flag
---@param text string?
---@return string? problem
local function assign(options, flag, text)
  if not text then
    return "flag needs an argument: -" .. flag[1]
  end
  local value, expected = READERS[flag[2]](text)
  if value == nil then
    return ('invalid value "%s" for flag -%s: expected %s'):format(text, flag[1], expected)
  elseif flag.refused and value and value ~= "" then
    return ("-%s cannot be used: %s"):format(flag[1], flag.refused)
  elseif flag[2] == "list" then
    table.insert(options[key_of(flag)], value)
  else
    options[key_of(flag)] = value
  end
end

---@param usage string
---@param args string[]
---@return string? problem
local function check_count(usage, args)
  local _, least = usage:gsub("%b[]", ""):gsub("%b<>", "")
  local _, most = usage:gsub("%b<>", "")
  if #args >= least and (#args <= most or usage:find("...", 1, true)) then
    return nil
  end
  local problem = most == 0 and "This command takes no arguments"
    or ("This command takes %s: %s"):format(most == 1 and "one argument" or "these arguments", usage)
  for _, word in ipairs(args) do
    if word:find("^%-%-?%a") then
      return ("%s\nOptions such as %s go before the arguments"):format(problem, word)
    end
  end
  return problem
end

---@param command cmd.Command
---@param words string[]
---@return table? options `help` is set if help was asked for
---@return string[]|string args or the problem
function flags.parse(command, words)
  local known, options = flags.by_name(command), flags.defaults(command)
  local at = 1
  while words[at] and words[at]:find("^%-.") do
    local word = words[at]
    at = at + 1
    if word == "--" then
      break
    end
    local name, equals, text = word:match("^%-%-?([^=]*)(=?)(.*)$")
    local flag = known[name]
    if not flag and flags.asks_for_help(word) then
      return { help = true }, {}
    elseif not flag then
      local suggestion = require("hcl.diagnostic").suggest(name, known)
      return nil,
        ("flag provided but not defined: -%s%s"):format(name, suggestion ~= "" and "." .. suggestion or "")
    elseif equals == "" and flag[2] == "bool" then
      text = "true"
    elseif equals == "" then
      text, at = words[at], at + 1
    end
    local problem = assign(options, flag, text)
    if problem then
      return nil, problem
    end
  end
  local args = { table.unpack(words, at) }
  local problem = check_count(command.usage or "", args)
  if problem and args[1] and flags.asks_for_help(args[#args]) then
    return { help = true }, {}
  end
  return not problem and options or nil, problem or args
end

return flags
