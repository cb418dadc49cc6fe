return {
  summary = "Run a Lua script, with the SDK at hand",
  usage = "<file> [<arg>...]",
  help = [[
Runs a script, or standard input if the file is "-". The script gets its arguments in `...` and in `arg`,
and what it returns is the exit status. It can require drover's modules, and its own from its folder or
from the current one. The global `client` is the SDK, connected as the general options say:

  for _, job in ipairs(assert(client.Job.List({}))) do
    print(job.ID, job.Status)
  end]],
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(_, args, cli)
    local file = table.remove(args, 1)
    local script = cli:must("Error loading script", loadfile(file ~= "-" and file or nil, "t"))
    package.path = ("%s;%s/?.lua;./?.lua"):format(package.path, file:match("^(.*)/") or ".")
    rawset(_G, "arg", { [0] = file, table.unpack(args) })
    setmetatable(_G, {
      __index = function(_, name)
        return name == "client" and cli.client or nil
      end,
    })
    return math.tointeger(script(table.unpack(args)) or 0)
  end,
}
