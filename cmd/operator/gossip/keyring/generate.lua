local KEY_BYTES = 32

---@type cmd.Command
return {
  summary = "Make a gossip key",
  help = "Prints a random key, for server.encrypt or for `operator gossip keyring install`.",
  offline = true,
  run = function(_, _, cli)
    cli:say(require("core.crypto").to_base64(require("core.sys").random(KEY_BYTES)))
  end,
}
