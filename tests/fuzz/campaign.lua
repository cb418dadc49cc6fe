--- Runs one target on many inputs, and gathers what goes wrong.
---
--- A target is a table:
---   seeds(random)    gives a list of inputs, some of which the parser must accept
---   run(input)       feeds the parser, and returns something true if it accepted the input
---   invent(random)   if there is one, gives an input that is made from nothing
---   rounds           how many inputs the short run tries
local Mutator = require("tests.fuzz.mutator")
local Random = require("tests.fuzz.random")
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local fs = require("core.fs")
local log = require("log")
local probe = require("fuzz.probe")
local tables = require("util.tables")

local MOST_SECONDS, MOST_BYTES, MOST_WAIT = 10, 256 << 20, duration.MINUTE

--- An input that takes more seconds, or outgrows the seeds by more bytes, is not built on, or soon all would be slow.
local SLOW, GROWTH = 0.02, 1024
local SHRINKING_SECONDS = 0.2

--- A task or a request that fails does not raise: it logs an error.
local logged
getmetatable(log.named("")).error = function(_, message, ...)
  local fields = table.pack(...)
  logged = logged or ("%s: %s"):format(message, fields[fields.n])
end

local Campaign = {}
Campaign.__index = Campaign

function Campaign:save(input)
  local path = ("%s-%s"):format(self.stem, crypto.hex(crypto.digest("sha256", input)):sub(1, 8))
  assert(fs.write(path, input, tonumber("644", 8)))
  return path
end

--- Returns what went wrong, if anything; whether the input was accepted; and how many new edges it took.
function Campaign:try(input)
  logged = nil
  probe.begin(input, self.guided)
  local ok, in_time, accepted = async.try(async.timeout, MOST_WAIT, function()
    return self.target.run(input)
  end)
  local news, slow_place = probe.finish()
  if slow_place and not self.slow[slow_place] then
    self.slow[slow_place] = self:save(input)
  end
  return not ok and in_time or logged or not in_time and "it waits for ever" or nil, accepted, news
end

--- Findings are told apart by their first line, less what varies.
local function kind_of(problem)
  local line = problem:match("[^\n]*")
  return line:match("%f[%w_/][%w_/]+%.lua:%d+") or line:sub(1, 100)
end

function Campaign:shrink(input, kind)
  local deadline, size = os.clock() + SHRINKING_SECONDS, #input // 2
  while size > 0 and os.clock() < deadline do
    local at = 1
    while at <= #input and os.clock() < deadline do
      local shorter = input:sub(1, at - 1) .. input:sub(at + size)
      if kind_of(self:try(shorter) or "") == kind then
        input = shorter
      else
        at = at + size
      end
    end
    size = size // 2
  end
  return input
end

function Campaign:note(input, problem)
  local kind = kind_of(problem)
  if not self.kinds[kind] then
    self.kinds[kind], input = true, self:shrink(input, kind)
    table.insert(self.findings, { problem = problem, input = input, path = self:save(input) })
  end
end

--- Returns whether the input is worth building on.
function Campaign:feed(input)
  local began = os.clock()
  local problem, accepted, news = self:try(input)
  local took = os.clock() - began
  self.inputs, self.edges = self.inputs + 1, self.edges + news
  self.accepted = self.accepted + (accepted and 1 or 0)
  if problem then
    self:note(input, problem)
  end
  return news > 0 and took < SLOW and not problem
end

--- With `seconds`, coverage guides it for that much processor time. Without, it tries the target's `rounds`, and
--- the seed alone decides the inputs. With `inputs`, it tries just those. Files are named `stem` and a suffix.
return function(target, options)
  local self =
    { target = target, stem = options.stem, guided = options.seconds ~= nil, kinds = {}, findings = {} }
  self.inputs, self.accepted, self.edges, self.slow = 0, 0, 0, {}
  setmetatable(self, Campaign)
  probe.watch(options.stem .. "-crash", options.most_seconds or MOST_SECONDS, MOST_BYTES)

  local random = Random.new(options.seed)
  local corpus = target.seeds(random)
  for _, input in ipairs(options.inputs or corpus) do
    self:feed(input)
  end
  if options.inputs then
    return self
  end
  assert(self.accepted > 0 or self.findings[1], "no seed is accepted")
  for _, input in ipairs(options.found or {}) do
    self:feed(input)
  end

  local longest = math.max(table.unpack(tables.map(corpus, string.len)))
  tables.extend(
    corpus,
    tables.filter(options.found or {}, function(input)
      return #input < longest + GROWTH
    end)
  )
  local mutator, deadline, round = Mutator.new(random, corpus), os.clock() + (options.seconds or 0), 0
  while self.guided and os.clock() < deadline or not self.guided and round < target.rounds do
    local input = target.invent and random:one_in(2) and target.invent(random)
      or mutator:mutate(random:pick(corpus), random:pick(corpus))
    if self:feed(input) and self.guided and #input < longest + GROWTH then
      corpus[#corpus + 1] = input
    end
    round = round + 1
  end
  return self
end
