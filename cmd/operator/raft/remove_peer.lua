---@type cmd.Command
return {
  summary = "Take a server out of Raft",
  help = [[
Takes a server that is gone for good out of Raft, so that it no longer counts towards the majority.
While `server members` still lists it, use `server force-leave`. A server that is alive is added again.]],
  flags = { { "peer-id", "string", "The server's ID, as `operator raft list-peers` shows it." } },
  run = function(options, _, cli)
    local id = options.peer_id or ""
    if id == "" then
      cli:fail("Missing peer id required")
    end
    cli:must("Error removing peer", cli.client.Operator.RaftRemovePeerByID({ ID = id }))
    cli:say("Removed peer with id %q", id)
  end,
}
