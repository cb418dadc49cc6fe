--- The pool of the servers of all regions. News goes straight to every member, as a packet; whoever
--- misses it finds that out at its next ping, and swaps whole lists over TCP. docs/cluster.md has more.
local Keyring = require("gossip.keyring")
local Roster = require("gossip.roster")
local async = require("async")
local duration = require("util.duration")
local limits = require("net.limits")
local net = require("net")
local schema = require("schema")
local socket = require("core.socket")
local stored = require("gossip.stored")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("gossip")

local EXCHANGE_TIMEOUT, COMPLAINT_PAUSE = limits.gossip_exchange, 10 * duration.SECOND

--- A server that meets no other never loads these.
---@param module string
---@return any
local function on_first_use(module)
  return setmetatable({}, {
    __index = function(_, name)
      return require(module)[name]
    end,
  })
end
local detector, wire = on_first_use("gossip.detector"), on_first_use("gossip.wire")

schema.record("StoredGossipMembers", { { "Format", "int" }, { "Members", "[]GossipMember" } })

---@class gossip.Options
---@field me gossip.Member
---@field ip string to listen on
---@field port integer
---@field key string in base64, or empty
---@field directory string? where the keys and the members are remembered
---@field rejoin_after_leave boolean?

---@class gossip.Pool
---@field me gossip.Member
---@field roster gossip.Roster
---@field keyring gossip.Keyring
---@field changed async.Signal
---@field on_change fun(member: gossip.Member)? after a member has come, gone or moved
---@field answers table<string, fun(words: string[], from: gossip.Member): string[]?, string?> to `ask`
---@field sequence integer
---@field awaited table<integer, fun(ack: gossip.Message)>
---@field relays integer
---@field package visitors table<string, integer?> connections by address; "" has the sum
---@field package options gossip.Options
---@field package tasks table<async.Task, true>
---@field package packets core.Socket?
---@field package listener net.Listener?
---@field package complained integer?
---@field package saving async.Task?
local Pool = {}
Pool.__index = Pool

--- Starts a task that ends with the pool.
---@param body function
---@param ... any
---@return async.Task
function Pool:spawn(body, ...)
  for task in pairs(self.tasks) do
    self.tasks[task] = not task.done or nil
  end
  local task = async.spawn(body, ...)
  self.tasks[task] = true
  return task
end

--- Anyone can send garbage, so it must not be able to fill the log.
---@param problem string?
function Pool:complain(problem)
  if not self.complained or sys.steady() - self.complained > COMPLAINT_PAUSE then
    self.complained = sys.steady()
    logger:warn("ignoring a message", "error", problem)
  end
end

---@return gossip.Member[] members by name, this server included
function Pool:list()
  return tables.map(tables.keys(self.roster.members), function(name)
    return self.roster.members[name]
  end)
end

function Pool:await_company()
  local members = self.roster.members
  while not next(members, (next(members))) do
    self.changed:wait()
  end
end

--- Sends a packet.
---@param member gossip.Member
---@param message gossip.Message
function Pool:tell(member, message)
  message.From, message.To = self.me, member.Name
  if self.packets then
    self.packets:send_to(member.Addr, member.Port, wire.encode(self.keyring.keys, message, ""))
  end
end

--- Tells every live member about one.
---@param news gossip.Member
function Pool:broadcast(news)
  for _, member in ipairs(self.roster:others(Roster.is_live)) do
    self:tell(member, { Kind = "news", Members = { news } })
  end
end

--- Gives another member a status, here and everywhere. If it is alive, it will deny it.
---@param member gossip.Member
---@param status "suspect"|"left"|"pruned"
function Pool:spread(member, status)
  local news = tables.merge(member, { Status = status })
  self:broadcast(news)
  self.roster:merge(news)
end

---@param message gossip.Message
---@return string? refusal
function Pool:take_in(message)
  local from = assert(message.From)
  local rival = self.roster:rival(from)
  if message.To ~= "" and message.To ~= self.me.Name then
    return ("this is %s, not %s"):format(self.me.Name, message.To)
  elseif rival then
    return ("the name %s is taken by the server at %s"):format(from.Name, net.join(rival.Addr, rival.Port))
  elseif not self.roster.members[from.Name] and self.roster:is_full() then
    return ("%s knows %d servers, and takes no more"):format(self.me.Name, limits.gossip_members)
  end
  self.roster:merge(from)
  for _, member in ipairs(message.Members or {}) do
    self.roster:merge(member)
  end
end

---@param bytes string
function Pool:receive_packet(bytes)
  local packet, problem = wire.decode(self.keyring.keys, bytes, "")
  problem = problem or self:take_in(assert(packet))
  if problem then
    self:complain(problem)
  elseif packet and detector.packets[packet.Kind] then
    detector.packets[packet.Kind](self, packet)
  end
end

---@param question gossip.Message
---@return gossip.Message
function Pool:answer(question)
  local refusal, answerer = self:take_in(question), self.answers[question.Kind]
  if refusal then
    return { Error = refusal }
  elseif question.Kind == "sync" then
    return { Members = self:list() }
  elseif not answerer then
    return { Error = ("%s does not know the question %q"):format(self.me.Name, question.Kind) }
  end
  local words, problem = answerer(question.Words or {}, question.From)
  return { Words = words, Error = problem }
end

---@param connection net.Connection
function Pool:serve(connection)
  local visitors, address = self.visitors, connection:peer() or "unknown"
  local function count(change)
    for _, key in ipairs({ address, "" }) do
      visitors[key] = (visitors[key] or 0) + change > 0 and (visitors[key] or 0) + change or nil
    end
  end
  if
    (visitors[address] or 0) >= limits.gossip_exchanges_per_address
    or (visitors[""] or 0) >= limits.gossip_exchanges
  then
    return self:complain(address .. ": too many connections are open")
  end
  count(1)
  local _ <close> = async.defer(function()
    count(-1)
  end)
  async.timeout(EXCHANGE_TIMEOUT, function()
    local exchange = wire.greet(connection, self.keyring)
    if not exchange then
      return -- a load balancer's check, most likely
    end
    local question, problem = exchange:receive()
    if not question then
      return self:complain(("%s: %s"):format(connection:peer(), problem))
    end
    exchange:send(tables.merge(self:answer(question), { From = self.me }))
    connection:linger(EXCHANGE_TIMEOUT)
  end)
end

---@param address string
---@param question gossip.Message
---@return gossip.Message? answer, string? problem
function Pool:exchange(address, question)
  local in_time, answer, problem = async.timeout(EXCHANGE_TIMEOUT, function()
    local connection <close>, unreachable = net.dial(address)
    if not connection then
      return nil, unreachable
    end
    local exchange, refusal = wire.greet(connection, self.keyring)
    if not exchange then
      return nil, refusal
    end
    exchange:send(tables.merge(question, { From = self.me }))
    return exchange:receive()
  end)
  if answer then
    problem = answer.Error ~= "" and answer.Error or self:take_in(answer)
  end
  problem = not in_time and "timed out" or problem
  return not problem and answer or nil, problem
end

--- Puts a question to a member's `answers`, over TCP.
---@param member gossip.Member
---@param kind string
---@param words string[]?
---@return string[]? words, string? problem
function Pool:ask(member, kind, words)
  if member == self.me then
    return self.answers[kind](words or {}, member)
  end
  local answer, problem =
    self:exchange(net.join(member.Addr, member.Port), { Kind = kind, To = member.Name, Words = words })
  return answer and (answer.Words or {}), problem
end

--- Swaps lists with a member.
---@param member gossip.Member
---@return boolean
function Pool:sync(member)
  local question = { Kind = "sync", To = member.Name, Members = self:list() }
  return self:exchange(net.join(member.Addr, member.Port), question) ~= nil
end

--- Swaps lists with whoever is at the addresses, which makes their pools and this one into one.
---@param addresses string[] with ports
---@return integer joined, string? problems
---@return boolean? met_another not only itself
function Pool:join(addresses)
  local joined, problems, met_another = 0, {}, false
  async.all(tables.map(addresses, function(address)
    return function()
      local answer, problem = self:exchange(address, { Kind = "sync", Members = self:list() })
      if answer then
        joined, met_another = joined + 1, met_another or answer.From.Name ~= self.me.Name
      else
        problems[#problems + 1] = ("cannot join %s: %s"):format(address, problem)
      end
    end
  end))
  return joined, problems[1] and table.concat(problems, "; "), met_another
end

---@param member gossip.Member
---@return boolean
local function may_return(member)
  return member.Status ~= "left" and member.Status ~= "leaving"
end

---@return string?
function Pool:members_path()
  return self.options.directory and self.options.directory .. "/gossip-members.json"
end

--- Stores whom to look for at the next start.
function Pool:remember()
  self.saving = nil
  local stays = self.me.Status == "alive" or self.options.rejoin_after_leave
  local members = stays and self.roster:others(may_return) or {}
  local ok, problem = stored.save(self:members_path(), "StoredGossipMembers", { Members = members })
  if not ok then
    logger:error("cannot store the list of servers", "error", problem)
  end
end

--- Takes the members of the last run for failed, which has them looked for until they answer.
function Pool:recall()
  local saved, problem = stored.load(self:members_path(), "StoredGossipMembers")
  if problem then
    logger:warn("the servers of the last run are forgotten", "error", problem)
  end
  for _, member in ipairs(saved and saved.Members or {}) do
    if member.Name ~= self.me.Name and wire.is_sound(member) then
      self.roster.members[member.Name] =
        tables.merge(member, { Status = "failed", Incarnation = 0, rounds = 0 })
      self:spawn(self.sync, self, member)
    end
  end
end

---@param member gossip.Member
---@param before gossip.Member?
function Pool:note(member, before)
  local was_live = before ~= nil and Roster.is_live(before)
  if member == self.me then
    self:broadcast(member)
  elseif member.Status == "suspect" then
    self:tell(member, { Kind = "news", Members = { member } })
  elseif member.Status == "alive" and not was_live then
    logger:info("a server joined", "name", member.Name, "address", member.Addr)
    self:tell(member, { Kind = "news" }) -- it may have been introduced by a third, and not know this one
  elseif member.Status ~= "alive" and member.Status ~= assert(before).Status then
    logger:info("a server's status changed", "name", member.Name, "status", member.Status)
  end
  if self.options.directory and member.Status ~= "suspect" then
    self.saving = self.saving or self:spawn(self.remember, self)
  end
  if self.on_change then
    self.on_change(member)
  end
  self.changed:notify()
end

---@return table<string, string>
function Pool:stats()
  local counts = { failed = 0, left = 0 }
  for _, member in pairs(self.roster.members) do
    counts[member.Status] = (counts[member.Status] or 0) + 1
  end
  return {
    members = tostring(#self:list()),
    failed = tostring(counts.failed),
    left = tostring(counts.left),
    encrypted = tostring(self.keyring.keys[1] ~= nil),
  }
end

function Pool:close()
  for task in pairs(self.tasks) do
    task:cancel()
  end
  if self.saving then
    self:remember()
  end
  if self.listener then
    self.listener:close()
  end
  if self.packets then
    self.packets:close()
    self.packets = nil
  end
end

---@return string? problem
function Pool:listen()
  local ip = self.options.ip
  local problem
  self.listener, problem = net.listen(ip, self.options.port, function(connection)
    self:serve(connection)
  end)
  if not self.listener then
    return problem
  end
  local port = self.listener.port
  self.me.Port = self.me.Port == 0 and port or self.me.Port
  self.packets, problem = socket.datagrams(ip, port, function(_, bytes)
    self:receive_packet(bytes)
  end)
  return problem and ("listen udp %s: %s"):format(net.join(ip, port), problem)
end

---@param options gossip.Options
---@return gossip.Pool?, string?
function Pool.start(options)
  local keyring, problem =
    Keyring.open(options.directory and options.directory .. "/gossip-keys.json", options.key)
  if not keyring then
    return nil, problem
  elseif options.key ~= "" and keyring.keys[1] ~= Keyring.decode(options.key) then
    logger:warn("server.encrypt has no effect: the stored keyring is used")
  end
  local me = options.me
  -- Starting from the clock spares a restarted server the denial of its own failure.
  me.Status, me.Incarnation = "alive", sys.now() // duration.MILLISECOND
  local self = setmetatable({
    me = me,
    options = options,
    keyring = keyring,
    changed = async.signal(),
    answers = {},
    sequence = 0,
    awaited = {},
    relays = 0,
    visitors = {},
    tasks = {},
  }, Pool)
  self.roster = Roster.new(me, function(member, before)
    self:note(member, before)
  end)
  function self.answers.keys(words)
    return require("gossip.rotation").answer(keyring, words)
  end
  problem = self:listen()
  if problem then
    self:close()
    return nil, "cannot listen for gossip: " .. problem
  end
  self:recall()
  self:spawn(function()
    self:await_company()
    detector.run(self)
  end)
  return self
end

return Pool
