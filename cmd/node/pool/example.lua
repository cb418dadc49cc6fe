local EXAMPLES = {
  hcl = [[
# A node joins a pool with `node_pool` in its client block, and a job with `node_pool` at its top.
node_pool "example" {
  description = "Example node pool"

  # For people and tools; the scheduler does not read it.
  meta {
    team = "platform"
  }
}
]],
  json = [[
{
  "Name": "example",
  "Description": "Example node pool",
  "Meta": {
    "team": "platform"
  }
}
]],
}

---@type cmd.Command
return {
  summary = "Write an example node pool file",
  usage = "[<filename>]",
  help = "Writes a file to start from, as pool.nomad.hcl or pool.nomad.json unless it is given another name.",
  offline = true,
  flags = {
    { "out", "string", "The file's format.", default = "hcl", value = "hcl|json" },
    { "quiet", "bool", "Print nothing." },
  },
  run = function(options, args, cli)
    local fs, path = require("core.fs"), args[1] or ("pool.nomad." .. options.out)
    if not EXAMPLES[options.out] then
      cli:misuse('Invalid value for "-out"; valid values are [hcl, json]')
    elseif fs.stat(path, true) then
      cli:fail('File "%s" already exists', path)
    end
    cli:must("Failed to write the file", fs.write(path, EXAMPLES[options.out], tonumber("660", 8)))
    if not options.quiet then
      cli:say("Example node pool specification written to %s", path)
    end
  end,
}
