--- Prints drover(1), from what the commands declare. The build runs it; it is not in the binary.
local catalog = require("cmd.lib.catalog")
local flags = require("cmd.lib.flags")
local tables = require("util.tables")

local HEAD = [[
.TH DROVER 1 "" "drover %s"
.nh
.ad l
.SH NAME
drover \- run services and batch jobs across a fleet of machines
.SH SYNOPSIS
.B drover
.I command
.RI [ options "] [" arguments ]
.SH DESCRIPTION
Drover takes the place of HashiCorp Nomad 1.11, with the same job files, configuration, HTTP API and command line.
.B drover agent
runs a server, a client or both, and the other commands talk to an agent.
.SH GENERAL OPTIONS
Every command that talks to an agent takes these.]]

local FOOT = [[
.SH FILES
.TP
.I /etc/drover.d
The configuration that the systemd service reads.
.TP
.I /var/lib/drover
Its data.
.TP
.I /usr/share/doc/drover
The manual.]]

local lines = { HEAD:format(require("core.sys").version) }

---@param text string
---@return string
local function escaped(text)
  local plain = text:gsub("\\", "\\e"):gsub("%-", "\\-"):gsub("`(.-)`", "\\fB%1\\fP")
  plain = plain:gsub("[\194-\244][\128-\191]*", function(character)
    return ("\\[u%04X]"):format(utf8.codepoint(character))
  end)
  return (("\n" .. plain):gsub("\n([.'])", "\n\\&%1"):sub(2))
end

---@param list cmd.Flag[]
local function add_flags(list)
  for _, flag in ipairs(list) do
    if not flag.refused then
      local value = flag[2] == "bool" and "" or ("=\\fI%s\\fP"):format(escaped(flag.value or "value"))
      lines[#lines + 1] = (".TP\n\\fB\\-%s\\fP%s\n%s"):format(escaped(flag[1]), value, escaped(flag[3]))
    end
  end
end

add_flags(flags.general)
lines[#lines + 1] = ".SH COMMANDS"
for name, command in tables.sorted(catalog.all()) do
  lines[#lines + 1] = ".SS\n" .. escaped(("drover %s %s"):format(name, command.usage or ""):match("(.-) *$"))
  for paragraph in ((command.help or command.summary .. ".") .. "\n\n"):gmatch("(.-)\n\n+") do
    lines[#lines + 1] = (paragraph:find("^ ") and ".PP\n.nf\n%s\n.fi" or ".PP\n%s"):format(escaped(paragraph))
  end
  add_flags(flags.of(command))
end
lines[#lines + 1] = FOOT
print(table.concat(lines, "\n"))
