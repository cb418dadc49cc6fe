---@type cmd.Command
return {
  summary = "Make a new root key",
  help = "Makes the key for new variables and identities. The older keys stay, for what they encrypted or signed.",
  flags = {
    { "now", "bool", "Use it at once." },
    { "prepublish", "duration", "Publish it in the JWKS now, and use it after this long." },
    { "full", "bool", "With -now: also encrypt all variables again, in the background." },
    "verbose",
  },
  run = function(options, _, cli)
    local delay = options.prepublish or 0
    if (options.now or false) == (delay > 0) then
      cli:misuse("One of -now and -prepublish must be given, and not both")
    end
    local request =
      { Full = options.full or nil, PublishTime = delay > 0 and require("core.sys").now() + delay or nil }
    local reply = cli:must("error", cli.client.Keyring.Rotate(request))
    cli:say(require("cmd.lib.views.root_key")(cli, { reply.Key }))
  end,
}
