-- Every method of the table, by each of its routes and over RPC, with every kind of credential.
local api = require("api")
local async = require("async")
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local duration = require("util.duration")
local json = require("json")
local matrix = require("tests.lib.acl_matrix")
local remote = require("api.remote")
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")

test.case("a credential without the right is refused everything else", function()
  local world = matrix.new_world()
  for what, token in tables.sorted(matrix.credentials(world)) do
    local open = tables.set(matrix.words(matrix.OPEN_TO[what]))
    local tried = cluster.subject == "drover" or not matrix.NOT_ON_NOMAD[what]
    for name, method in tables.sorted(tried and api.all() or {}) do
      local request = tables.merge(world.sample(method), { AuthToken = token })
      matrix.attempt(world, method, request, not open[name], what)
    end
  end
  matrix.conclude(world, 1000)
end, 300)

local function choices(record)
  require("schema.acl_rules")
  return tables.filter(schema.get(record).by_name.Capabilities.choices, function(choice)
    return choice ~= "deny"
  end)
end

local function rules_text(held)
  local function capabilities(list)
    return "capabilities = " .. json.encode(json.array(list or {}))
  end
  local function level(scope)
    local set = tables.set(held[scope])
    local policy = set.write and "write" or set.read and "read"
    local more = scope == "operator"
      and tables.filter(held[scope], function(word)
        return word:find("-")
      end)
    return (policy or more and more[1])
        and cluster.block(
          scope,
          policy and ('policy = "%s"'):format(policy) or "",
          more and capabilities(more) or ""
        )
      or ""
  end
  local paths = held.variables
    and held.variables[1]
    and cluster.block("variables", cluster.block('path "*"', capabilities(held.variables)))
  return cluster.block('namespace "team"', capabilities(held.namespace), paths or "")
    .. cluster.block('node_pool "*"', capabilities(held.node_pool))
    .. level("node")
    .. level("agent")
    .. level("operator")
    .. level("quota")
    .. (
      held.plugin and held.plugin[1] and ('plugin { policy = "%s" }'):format(held.plugin[#held.plugin]) or ""
    )
end

--- Every right but those that would give `wanted` in a scope.
local function all_but(scope, wanted)
  local all = {
    namespace = choices("NamespaceRule"),
    node_pool = choices("NodePoolRule"),
    variables = { "list", "read", "write", "destroy" },
    node = { "read", "write" },
    agent = { "read", "write" },
    plugin = { "list", "read" },
    quota = { "read", "write" },
    operator = tables.extend({ "read", "write" }, choices("OperatorRule")),
  }
  local gone = tables.set(matrix.words((wanted or ""):gsub("%+%S+", "")))
  local implies = scope ~= "namespace" and scope ~= "node_pool"
  gone.destroy = scope == "variables"
  gone.read = gone.read or gone.list or gone["keyring-read"]
  gone.write = gone.write or implies and (scope ~= "variables" or gone.list)
  for _, right in ipairs({ "read", "create", "register" }) do
    local stronger = ({ read = "create", create = "register", register = "write" })[right]
    gone["host-volume-" .. stronger] = gone["host-volume-" .. stronger] or gone["host-volume-" .. right]
  end
  gone["host-volume-write"] = gone["host-volume-write"] or gone["host-volume-delete"]
  all[scope or "none"] = tables.filter(all[scope], function(word)
    return wanted ~= "any" and not gone[word]
  end)
  return all
end

--- What a method's rule asks for, by scope.
local function needs(method, request)
  local rule = matrix.LEAST[method.name] or method.allow
  if type(rule) == "string" then
    return {}
  end
  local found = { variables = rule.variables or rule.variable and rule.variable(request) }
  for _, scope in ipairs({ "namespace", "node_pool", "node", "agent", "operator", "plugin", "quota" }) do
    found[scope] = rule[scope]
  end
  return found
end

test.case("the least right suffices, and all the others together do not", function()
  local world, tokens = matrix.new_world(), {}
  local function try(method, request, held, refused)
    local text = rules_text(held)
    tokens[text] = tokens[text] or world.agent:grant(text)
    matrix.attempt(
      world,
      method,
      tables.merge(request, { AuthToken = tokens[text] }),
      refused,
      refused and "too little" or text:gsub("%s+", " ")
    )
  end
  local unruled = tables.set(matrix.words(matrix.FILTERED .. "ACL.UpsertOneTimeToken"))
  for name, method in tables.sorted(api.all()) do
    local request = world.sample(method)
    local needed = needs(method, request)
    -- What is allowed must change nothing that later calls need.
    local harmless = (method.routes[1] or {}).verb == "GET" and request
      or tables.merge(request, {
        AllocID = sys.uuid(),
        NodeID = sys.uuid(),
        JobID = "absent",
        Job = tables.merge(request.Job, { ID = "absent" }),
        Name = "absent",
        InPath = "absent",
        NameInPath = "absent",
        ID = sys.uuid(),
      })
    if not next(needed) and not unruled[name] and not matrix.BY_OTHER_SECRETS[name] then
      try(method, request, all_but(), true)
      if method.guarded then
        matrix.attempt(
          world,
          method,
          tables.merge(request, { AuthToken = world.agent.token }),
          false,
          "management"
        )
      end
    end
    for scope, wanted in tables.sorted(needed) do
      try(method, request, all_but(scope, wanted), true)
      for _, one in ipairs(matrix.words(wanted == "any" and "read-logs" or wanted)) do
        local held = {}
        for other, theirs in pairs(needed) do
          held[other] = matrix.words((other == scope and one or theirs:match("%S+")):gsub("%+", " "))
        end
        try(method, harmless, held, false)
      end
    end
  end
  matrix.conclude(world, 300)
end, 300)

test.case("no list, search or count shows a namespace that is denied", function()
  local world = matrix.new_world()
  local agent, client = world.agent, world.agent.client
  agent:put("/v1/var/web?namespace=team", { Items = { a = "b" } })
  local token = agent:grant(rules_text(all_but()):gsub('"team"', '"*"') .. [[namespace "team" {
    policy = "deny"
    variables {
      path "*" { capabilities = ["deny"] }
    }
  }]])
  local marks, seen = { "team", world.sample({}).AllocID, '"Count":[1-9]', '"web"' }, 0
  local function reveals(method, request)
    local response <close> = client:send(method, request)
    local _, body = async.timeout(duration.SECOND, function()
      return response and response:read_all()
    end)
    return tables.filter(marks, function(mark)
      return (body or ""):find((mark:gsub("(%x)%-(%x%x)", "%1%%-%2")))
    end)[1]
  end
  for name, method in tables.sorted(api.all()) do
    local searches = name:find("^Search")
    for _, context in
      ipairs(
        method.kind == "read"
            and method.routes[1]
            and (searches and { "all", "jobs", "allocs", "namespaces", "vars" } or { "" })
          or {}
      )
    do
      local request =
        { Namespace = "*", NodeID = agent.node_id, Name = "default", Context = context, Text = "web" }
      local leaky = cluster.subject == "nomad" and searches -- they show what is denied
      if not (name:find("^ACL") or leaky) and reveals(method, request) then
        seen = seen + 1
        test.equal(reveals(method, tables.merge(request, { AuthToken = token })), nil, name .. " " .. context)
      end
    end
  end
  assert(seen >= 10, seen)
end)

test.case("no reply, error or log holds a secret that it is not for", function()
  cluster.only_drover("Nomad shows some of them")
  local planted = {
    gossip = crypto.to_base64(sys.random(32)),
    replication = sys.uuid(),
    variable = sys.uuid(),
    provider = sys.uuid(),
    signing = sys.uuid(),
    header = sys.uuid(),
  }
  local config = 'log_level = "trace"\nserver { encrypt = "%s" }\nacl { replication_token = "%s" }'
  local world = matrix.new_world(config:format(planted.gossip, planted.replication))
  local agent = world.agent
  local held = matrix.credentials(world)
  planted.workload, planted.introduction, planted.node =
    held.workload, held.introduction, held["another node's"]
  planted.root, planted.token = agent.token, held["another namespace's"]
  planted.one_time = agent:put("/v1/acl/token/onetime").OneTimeToken.OneTimeSecretID
  agent:put("/v1/var/alloc?namespace=team", { Items = { key = planted.variable } })
  local settings =
    { OIDCDiscoveryURL = "http://127.0.0.1:1", OIDCClientID = "id", OIDCClientSecret = planted.provider }
  agent:put(
    "/v1/acl/auth-method",
    { Name = "team", Type = "OIDC", TokenLocality = "local", MaxTokenTTL = "1h", Config = settings }
  )
  local hook = require("tests.lib.events").webhook()
  local sink = { Name = "hook", Type = "webhook", URL = hook.url, Secret = planted.signing }
  sink.Headers = { Authorization = planted.header }
  agent:put("/v1/event/sinks", { Sink = sink, FromIndex = 1 })
  local ids =
    { MethodName = "team", AuthMethodName = "team", AccessorID = agent:get("/v1/acl/tokens")[2].AccessorID }

  local found = {}
  local function sweep(where, text)
    for kind, secret in pairs(planted) do
      if text:find(secret, 1, true) then
        found[where .. ": " .. kind] = true
      end
    end
  end
  for name, method in tables.sorted(api.all()) do
    local reads = method.kind == "read" or (method.routes[1] or {}).verb == "GET"
    for _, token in ipairs({
      reads and agent.token or "",
      planted.workload,
      planted.introduction,
      planted.node,
    }) do
      for _, node in ipairs({ agent.node_id, tables.find(agent:get("/v1/nodes"), "Name", "other").ID }) do
        local request =
          tables.merge(world.sample(method), ids, { AuthToken = token, NodeID = node, Region = "global" })
        if method.routes[1] and not method.converses then
          local response <close>, problem = agent.client:send(method, request)
          sweep(name, problem or select(
            2,
            async.timeout(duration.SECOND // 10, function()
              return response:read_all()
            end)
          ) or "")
        end
        if reads and not method.streams and method.kind ~= "agent" then
          local reply, problem = remote.call_packed(world.session, name, matrix.for_rpc(method, request))
          sweep(name, reply or problem)
        end
      end
    end
  end
  local file = ("/v1/client/fs/cat/%s?path=t/secrets/nomad_token"):format(world.sample({}).AllocID)
  sweep("the file", agent:http("GET", file).body)
  -- Every event since the cluster began, and those of the deletions too.
  agent:api("DELETE", "/v1/acl/auth-method/team")
  agent:api(
    "DELETE",
    "/v1/acl/token/" .. json.decode(agent:as(planted.token, "GET", "/v1/acl/token/self").body).AccessorID
  )
  agent:put(("/v1/node/%s/purge"):format(tables.find(agent:get("/v1/nodes"), "Name", "other").ID))
  local stream = require("tests.lib.events").stream(agent, { Index = 1, Namespace = "*" })
  for name, inbox in pairs({ ["the stream"] = stream, ["a sink"] = hook }) do
    inbox:wait({ Type = "NodeDeregistration" })
    for _, topic in ipairs(matrix.words("Allocation ACLToken ACLAuthMethod Sink")) do
      assert(inbox:matching({ Topic = topic })[1], topic)
    end
    sweep(name, json.encode(inbox.frames))
  end
  sweep("the log", agent:log())
  test.equal(tables.keys(found), { "ACL.WhoAmI: root", "Agent.ListKeys: gossip", "Variables.Read: variable" })
end, 300)

return test.run()
