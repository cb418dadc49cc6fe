local format = require("cmd.lib.format")
local view = require("cmd.script.view")

---@param script table
---@return string
local function submitted(script)
  return format.time(script.SubmitTime)
end

---@param script table
---@return string
local function digest(script)
  return ("%02x%02x%02x%02x"):format(require("core.crypto").digest("sha256", script.Source):byte(1, 4))
end

---@type cmd.Command
return {
  summary = "List a script's last ten versions",
  usage = "<name>",
  help = "Lists a script's versions, from new to old, with the start of the SHA-256 of each one's text.",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local versions = cli:must("Error reading the script", cli.client.Script.History({ Name = args[1] }))
    if not cli:formatted("[]ScriptVersion", versions) then
      cli:say(format.table(versions, {
        { "Version", "Version" },
        { "Submit Date", submitted },
        { "Text", digest },
        { "Hooks", view.hooks },
        { "Mode", view.mode },
        { "Namespaces", view.namespaces },
      }))
    end
  end,
}
