--- Joining and leaving, and the keys of gossip.
local api = require("api")
local schema = require("schema")

local NOT_A_SERVER = "this agent is not a server"

schema.record("JoinResult", { { "num_joined", "int" }, { "error", "string" }, { "warning", "string" } })

api.method("Agent.Join", {
  doc = "Has this server join those at the addresses, of its own region or of another.",
  route = "PUT /v1/agent/join",
  request = { { "Addresses", "[]string" } },
  query = { address = "Addresses" },
  reply = "JoinResult",
  allow = { agent = "write" },
  agent = function(request, ctx)
    if not ctx.server then
      return nil, NOT_A_SERVER, 501
    elseif not request.Addresses then
      return nil, "missing address to join", 400
    end
    local gossip = ctx.server.gossip
    local addresses, problems = require("join").look_up(request.Addresses, ctx.server.config.Ports.Serf)
    local joined, problem = gossip:join(addresses)
    problems[#problems + 1] = problem
    return { num_joined = joined, [joined > 0 and "warning" or "error"] = table.concat(problems, "; ") }
  end,
})

api.method("Agent.ForceLeave", {
  doc = "Declares that a failed server has left, which takes it out of Raft. One that is alive denies it.",
  route = "PUT /v1/agent/force-leave",
  request = { { "Node", "string" }, { "Prune", "bool", doc = "Also drop it from the list of members." } },
  query = { node = "Node", prune = "Prune" },
  allow = { agent = "write" },
  agent = function(request, ctx)
    if not ctx.server then
      return nil, NOT_A_SERVER, 501
    elseif request.Node == "" then
      return nil, "missing node to force leave", 400
    end
    local gossip = ctx.server.gossip
    local members = gossip.roster.members
    local member = members[request.Node] or members[request.Node .. "." .. gossip.me.Tags.region]
    if member then
      gossip:spread(member, request.Prune and "pruned" or "left")
    end
    return {}
  end,
})

api.method("Agent.SetServers", {
  doc = "Replaces the servers that this agent's client knows, provided that one of the new ones answers.",
  route = "PUT /v1/agent/servers",
  request = { { "Addresses", "[]string" } },
  query = { address = "Addresses" },
  allow = { agent = "write" },
  agent = function(request, ctx)
    if not ctx.client then
      return nil, "this agent is not a client", 501
    elseif not request.Addresses then
      return nil, "missing server address", 400
    end
    local ok, problem = ctx.client.link:replace(request.Addresses)
    return ok and {} or nil, problem, 400
  end,
})

schema.record("KeyringReport", {
  { "Messages", "map[string]" },
  { "Keys", "map[int]", doc = "How many servers have each key." },
  { "NumNodes", "int" },
})

for action, doc in pairs({
  list = "Lists the gossip keys of the servers of all regions.",
  install = "Gives every server a further gossip key.",
  use = "Has every server encrypt gossip with a key that they all have.",
  remove = "Takes a gossip key that is not in use from every server.",
}) do
  api.method(("Agent.%sKey%s"):format(action:gsub("^%l", string.upper), action == "list" and "s" or ""), {
    doc = doc,
    route = ("%s /v1/agent/keyring/%s"):format(action == "list" and "GET" or "PUT", action),
    request = action ~= "list" and { { "Key", "string" } } or nil,
    reply = "KeyringReport",
    allow = { agent = "write" },
    agent = function(request, ctx)
      if not ctx.server then
        return nil, NOT_A_SERVER, 501
      end
      return require("gossip.rotation").run(ctx.server.gossip, action, request.Key)
    end,
  })
end
