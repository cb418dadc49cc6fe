--- Makes a command that writes a file to start from.
---@param subject string
---@param stem string of the file's usual name
---@param examples { hcl: string, json: string }
---@return cmd.Command
return function(subject, stem, examples)
  return {
    summary = ("Write an example %s file"):format(subject),
    usage = "[<filename>]",
    help = ("Writes a file to start from, as %s.hcl or %s.json unless it is given another name."):format(
      stem,
      stem
    ),
    offline = true,
    flags = {
      { "out", "string", "The file's format.", default = "hcl", value = "hcl|json" },
      { "quiet", "bool", "Print nothing." },
    },
    run = function(options, args, cli)
      local fs, path = require("core.fs"), args[1] or (stem .. "." .. options.out)
      if not examples[options.out] then
        cli:misuse('Invalid value for "-out"; valid values are [hcl, json]')
      elseif fs.stat(path, true) then
        cli:fail('File "%s" already exists', path)
      end
      cli:must("Failed to write the file", fs.write(path, examples[options.out], tonumber("660", 8)))
      if not options.quiet then
        cli:say("Example %s specification written to %s", subject, path)
      end
    end,
  }
end
