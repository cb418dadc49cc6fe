local input = require("cmd.lib.input")
local strings = require("util.strings")

--- The flag that picks each type of sink.
local TYPES = { url = "webhook", file = "file", script = "script" }

---@param cli cmd.Session
---@return string
local function type_of(cli)
  local chosen = {}
  for flag, type in pairs(TYPES) do
    chosen[#chosen + 1] = cli.options[flag] and type
  end
  if #chosen ~= 1 then
    cli:misuse("Give exactly one of -url, -file and -script")
  end
  return chosen[1]
end

---@param cli cmd.Session
---@param lines string[]
---@return table<string, string>
local function headers_of(cli, lines)
  local headers = {}
  for _, line in ipairs(lines) do
    local name, value = line:match("^([^:]+):%s*(.*)$")
    headers[name or cli:misuse('A header is written as "Name: value"')] = value
  end
  return headers
end

---@param cli cmd.Session
---@param path string
---@return string
local function secret_in(cli, path)
  local secret = strings.trim_end(input.read(cli, path), "\r\n")
  if secret == "" then
    cli:fail("The file of -secret-file is empty")
  end
  return secret
end

---@param cli cmd.Session
---@param text string
---@return integer
local function size_of(cli, text)
  return (cli:must("Invalid -max-file-size", require("util.size").parse(text)))
end

---@type cmd.Command
return {
  summary = "Create or replace a sink",
  usage = "<name>",
  help = [[Has the leader deliver events to a webhook, a file or a script: in order, and at least once.

A sink of the same name is replaced, and carries on from where it was. It keeps only its secret.]],
  -- stylua: ignore
  flags = {
    { "topic", "list", "Deliver this topic, or with TOPIC:KEY one key of it. Else all.", value = "topic" },
    { "events-from", "string", "Deliver the events of only this namespace. Else those of all.", value = "namespace" },
    { "index", "uint", "Start, or start again, at this index. Else a new sink starts now.", value = "index" },
    { "url", "string", "Post events to this URL.", value = "url" },
    { "secret-file", "string", "The key that signs them; - is standard input. Else one is made, and printed once.", value = "path" },
    { "header", "list", 'Send a header, written as "Name: value".', value = "header" },
    { "trust", "string", "The authorities to trust for the URL, in PEM. Else the leader's own.", value = "path" },
    { "timeout", "duration", "How long a request may take. Else 10s." },
    { "file", "string", "Append events to the file of this name, in the leader's sink_dir.", value = "name" },
    { "max-file-size", "string", "Rotate the file at this size. Else 128MiB.", value = "size" },
    { "max-files", "uint", "Keep this many files. Else 4.", value = "count" },
    { "script", "string", "Give events to the deliver_events hook of this cluster script.", value = "name" },
  },
  run = function(options, args, cli)
    if options.namespace then
      cli:misuse("A sink is in no namespace; -events-from chooses whose events it gets")
    end
    local sink = {
      Name = args[1],
      Type = type_of(cli),
      Topics = options.topic,
      Namespace = options.events_from,
      URL = options.url,
      Secret = options.secret_file and secret_in(cli, options.secret_file),
      Headers = headers_of(cli, options.header),
      CACert = options.trust and input.read(cli, options.trust),
      Timeout = options.timeout,
      File = options.file,
      MaxFileBytes = options.max_file_size and size_of(cli, options.max_file_size),
      MaxFiles = options.max_files,
      Script = options.script,
    }
    local request = { Sink = sink, FromIndex = options.index and math.max(options.index, 1) }
    local reply = cli:must("Error registering sink", cli.client.Sink.Register(request))
    cli:say('Successfully registered sink "%s"!', sink.Name)
    if reply.Secret ~= "" then
      cli:say("Its requests are signed with this secret, which is not shown again: %s", reply.Secret)
    end
  end,
}
