---@type cmd.Command
return {
  summary = "Make an introduction token for a new node",
  help = [[
Makes a token with which a new node can register. Give it to the node's agent as -client-intro-token,
as NOMAD_CLIENT_INTRO_TOKEN, or in the file intro_token.jwt of its state directory. Needs `node:write`.]],
  flags = {
    { "node-name", "string", "The name that the node must have; any, if not given.", value = "name" },
    { "node-pool", "string", "The pool that the node must join.", value = "pool", default = "default" },
    { "ttl", "duration", "How long the token is valid, up to the servers' max_identity_ttl." },
    "json",
    "t",
  },
  run = function(options, _, cli)
    local reply = cli:must(
      "Error generating introduction token",
      cli.client.ACL.CreateClientIntroductionToken({
        NodeName = options.node_name,
        NodePool = options.node_pool,
        TTL = options.ttl,
      })
    )
    if not cli:formatted(nil, { JWT = reply.JWT }) then
      cli:say("Successfully generated client introduction token:\n\n%s", reply.JWT)
    end
  end,
}
