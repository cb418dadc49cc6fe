local user = require("cmd.lib.user")

return {
  summary = "Run a Lua script, with the SDK at hand",
  usage = "[<file>] [<arg>...]",
  help = [[
Runs a script: a file, standard input if the file is "-", or the code given to -e. It has the globals
`client`, connected as the general options say, and `drover`. Its arguments are in `...` and in `arg`.

  for job in client.Job.List:each({ Prefix = "web" }) do
    print(job.ID, job.Status)
  end

A number that it returns is the exit status. If it returns false, or nil and a message, or raises an error,
the status is 1. If it returns a command, that is run with the arguments.

A file can start with "#!/usr/bin/env drover".]],
  flags = { { "e", "string", "Run this code, in place of a file.", value = "code" } },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(options, args, cli)
    local file = options.e and "-e" or table.remove(args, 1) or cli:misuse("Give a file, or -e and some code")
    local script, problem
    if options.e then
      script, problem = load(options.e, "=(command line)", "t")
    else
      script, problem = loadfile(file ~= "-" and file or nil, "t")
    end
    script = cli:must("Error loading script", script, problem)
    user.enter(cli, file)
    package.path = package.path .. ";./?.lua"
    rawset(_G, "arg", { [0] = file, table.unpack(args) })
    local result, failure = user.call(cli, script, table.unpack(args))
    if type(result) == "table" and rawget(result, "run") then
      options.e = nil
      return require("cmd.lib.session").run(file, user.command(file, result), args, options)
    end
    return user.status(cli, result, failure)
  end,
}
