local files = require("util.files")

return {
  summary = "Write types for the Lua language server",
  usage = "<directory>",
  help = [[
Writes definitions of the SDK, of commands, of plugins and of cluster scripts, so that an editor can complete
and check them. Name the directory in your .luarc.json:

  { "runtime.version": "Lua 5.4", "workspace.library": ["<directory>"] }

Files that an earlier run wrote are replaced. No other file is.]],
  offline = true,
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(_, args, cli)
    local directory, written = args[1], require("sdk.luals").files()
    for name in pairs(written) do
      local old = files.read(directory .. "/" .. name)
      if old and not old:find("^[^\n]*\n%-%- Written by `drover types`") then
        cli:fail("%s/%s exists, and this command did not write it", directory, name)
      end
    end
    for name, text in pairs(written) do
      local path = directory .. "/" .. name
      cli:must("Error writing types", files.make_directories(files.directory_of(path)))
      cli:must("Error writing types", require("core.fs").write(path, text))
    end
    cli:say("Types written to %s", directory)
  end,
}
