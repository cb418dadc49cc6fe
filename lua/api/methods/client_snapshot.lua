--- How an ephemeral disk leaves its node.
local api = require("api")

api.method("Allocations.Snapshot", {
  doc = "Gives an allocation's `alloc/data` and `local` directories as a tar archive, for its migration token.",
  route = "GET /v1/client/allocation/{AllocID}/snapshot",
  request = { { "AllocID", "string" } },
  streams = true,
  content_type = function()
    return "application/x-tar"
  end,
  allow = "anyone",
  agent = function(request, ctx)
    if not ctx.client then
      return nil, "this agent is not a client", 400
    end
    -- Digests are compared, so that the time taken says nothing about the token.
    local digest = require("core.crypto").digest
    local token = require("acl.migration_token")(request.AllocID, ctx.client.node.SecretID)
    if digest("sha256", request.AuthToken or "") ~= digest("sha256", token) then
      return nil, "Permission denied", 403
    end
    local runner, problem, status = ctx.client:allocation(request.AllocID)
    problem = problem or require("client.migration.snapshot")(runner, ctx.send)
    return not problem or nil, problem, status
  end,
})
