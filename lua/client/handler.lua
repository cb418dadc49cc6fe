--- Makes the handler of a method about one allocation. `handle` gets the allocation's runner, once
--- the request has passed the checks.
---@param checks (fun(request: table): string?)[]
---@param handle fun(runner: client.AllocRunner, request: table, ctx: api.Context): any, string?, integer?
---@return api.Handler
return function(checks, handle)
  return function(request, ctx)
    for _, check in ipairs(checks) do
      local problem = check(request)
      if problem then
        return nil, problem, 400
      end
    end
    local runner, problem, status = ctx.client:allocation(request.AllocID)
    if not runner then
      return nil, problem, status
    end
    return handle(runner, request, ctx)
  end
end
