--- The built-in policies, each as one text. Those that are scripts can be applied as they are.
local tables = require("util.tables")

local built_in = {}

local HEADING = [[
-- The built-in policy "%s", with all its files in one. The main one is at the end.
local parts = {}
]]

---@param module string
---@return string
local function text_of(module)
  local path = package.path ~= "" and package.searchpath(module, package.path)
  return path and assert(require("util.files").read(path)) or require("text." .. module)
end

--- By the name that each declares.
local MODULES = {
  admit = "policies.admit",
  validate = "policies.validate",
  reconcile = "policies.reconcile",
  ["file-sink"] = "policies.sinks.file",
  ["webhook-sink"] = "policies.sinks.webhook",
}

--- The rules that have no hook, with a summary of each. No script can have such a name.
local HOOKLESS = {
  ["order/dependency"] = "When a job is as those that depend on it need it.",
  ["order/queue"] = "The order of a batch queue.",
  ["order/restarts"] = "Whose turn it is in a rolling restart.",
  quota = "What counts against a quota.",
  rebalance = "What a rebalance moves.",
  why = "The words of `job why`.",
}
for path in pairs(HOOKLESS) do
  MODULES["policies/" .. path] = "policies." .. path:gsub("/", ".")
end

---@return table<string, string> summaries by name
function built_in.list()
  local summaries = {}
  for name, module in pairs(MODULES) do
    local hookless = HOOKLESS[name:match("/(.*)")]
    summaries[name] = hookless and hookless .. " It has no hook." or require(module).summary
  end
  return summaries
end

---@param name string
---@return string? source
function built_in.source(name)
  local pieces, seen = { HEADING:format(name) }, {}
  local function linked(module)
    return (
      text_of(module):gsub('require%("(policies%.[%w_.]+)"%)', function(part)
        local short = part:match("[^.]+$")
        if not seen[part] then
          seen[part] = true
          local body = linked(part):gsub("[^\n]+", "  %0")
          pieces[#pieces + 1] = ("parts.%s = (function()\n%send)()\n"):format(short, body)
        end
        return "parts." .. short
      end)
    )
  end
  if not MODULES[name] then
    return nil
  end
  local main = linked(MODULES[name])
  return pieces[2] and table.concat(tables.extend(pieces, { main }), "\n") or main
end

return built_in
