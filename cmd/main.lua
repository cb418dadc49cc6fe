--- Runs the command that the arguments name. `drover job allocs` is the module `cmd.job.allocs`:
---
---     return {
---       summary = "List a job's allocations",
---       usage = "<job>",                     -- also says how many arguments: "<a> [<b>] [<c>...]"
---       help = [[One or more paragraphs.]],
---       flags = {
---         "verbose", "json", "t",            -- common flags, by name; see cmd.lib.flags
---         { "all-allocs", "bool", "What it does." },  -- or string, int, uint, duration, list; `default = ...`
---       },
---       offline = false,                     -- true: it needs no agent, so has no -address and the like
---       run = function(options, args, cli)   -- options.all_allocs; returns the exit status, or nil for 0
---         local job = resolve.job(cli, args[1])
---         local allocs = cli:must("Error querying allocations", cli.client.Job.Allocations({ JobID = job.ID }))
---         if not cli:formatted("[]AllocListStub", allocs) then
---           cli:say(format.columns({ { "ID", "Status" }, { cli:id(allocs[1].ID), allocs[1].ClientStatus } }))
---         end
---       end,
---     }
---
--- A module without `run` is not a command, so helpers can sit beside their commands. Only the command
--- that runs is loaded; it should require what its rarer paths need inside them. In `cmd.lib`:
---
---   catalog   groups and aliases            session   the `cli` object: output, failure, the SDK
---   flags     parsing, and common flags     format    columns, pairs, times and colours
---   resolve   objects by prefix             monitor   following evaluations and deployments
---   views     tables that commands share    help      help pages
---   user      users' scripts and commands   completion  what may follow on a command line
local catalog = require("cmd.lib.catalog")
local flags = require("cmd.lib.flags")
local session = require("cmd.lib.session")

local UNKNOWN_COMMAND = 127

---@param name string the words of a group, or "" for the top level
---@param word string? what followed them
---@return integer status
local function show_group(name, word)
  local help, cli = require("cmd.lib.help"), session.new(name, {})
  local status = name == "" and UNKNOWN_COMMAND or 1
  if word and not flags.asks_for_help(word) then
    cli:error(help.unknown(name, word))
    return status
  end
  cli:say(help.group(name))
  return word and 0 or status
end

---@param ... string
---@return integer status
return function(...)
  -- A path is what the kernel passes for `#!/usr/bin/env drover`.
  local is_path = (... or ""):find("/") and not (...):find("^%-")
  local name, command, rest = catalog.find(is_path and { "lua", ... } or { ... })
  return command and session.run(name, command, rest) or show_group(name, rest[1])
end
