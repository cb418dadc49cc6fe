local FAILURE = "Error transferring leadership to peer"

---@type cmd.Command
return {
  summary = "Have another server lead",
  help = [[
Has the leader hand over to a voter, and waits until that one leads. Name it by one of the two flags,
as `operator raft list-peers` shows it.]],
  flags = {
    { "peer-address", "string", "The server's address and RPC port." },
    { "peer-id", "string", "The server's ID." },
  },
  run = function(options, _, cli)
    local id, address = options.peer_id or "", options.peer_address or ""
    if id == "" and address == "" then
      cli:fail("%s: an address or id is required for the destination peer", FAILURE)
    elseif id ~= "" and address ~= "" then
      cli:fail("%s: cannot give both an address and id", FAILURE)
    end
    cli:must(FAILURE, cli.client.Operator.TransferLeadershipToPeer({ ID = id, Address = address }))
    cli:say("Transferred leadership to peer with %s %q", id ~= "" and "id" or "address", id .. address)
  end,
}
