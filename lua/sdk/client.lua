--- The client that scripts get. `client.Job.List` is a method object: calling it makes one request, and
--- it has `each`, `all`, `watch` and `wait_for`. sdk.reference describes them.
local api = require("api")
local async = require("async")
local duration = require("util.duration")
local requests = require("sdk.requests")
local tables = require("util.tables")

local client = {}

local PAGE, NOT_FOUND = 500, 404
local LEAST_PAUSE, LONGEST_PAUSE = 50 * duration.MILLISECOND, 5 * duration.SECOND
local SETTINGS = tables.set({ "address", "region", "namespace" })

--- What a client, a service or a method object stands for. It is kept out of the object, so that
--- printing one shows no token.
---@class sdk.Meaning
---@field kind "client"|"service"|"method"
---@field link fun(): sdk.Client
---@field name string?
---@field method api.Method?

---@type table<table, sdk.Meaning>
local meanings = setmetatable({}, { __mode = "k" })

---@param value any
---@return sdk.Meaning?
function client.meaning(value)
  return meanings[value]
end

--- The methods that scripts can call: by service, and then by name.
---@return table<string, table<string, api.Method>>
function client.services()
  local services = {}
  for name, method in pairs(api.all()) do
    local service, own = name:match("^(.-)%.(.*)$")
    if method.routes[1] then
      services[service] = services[service] or {}
      services[service][own] = method
    end
  end
  return services
end

--- Which of a method object's own functions make sense for a method.
---@param method api.Method
---@return table<string, boolean>
function client.abilities(method)
  local lists, blocks = method.result_type:find("^%[%]") ~= nil, method.kind == "read"
  return { each = lists, all = lists, watch = blocks, wait_for = blocks }
end

--- Mistakes in a call are raised at the script's line.
---@param object any
---@param ability string?
---@param given any
---@return sdk.Client, api.Method, table
local function open(object, ability, given)
  local meaning = meanings[object] or {}
  local method = meaning.method
    or error(("call it with a colon, as in client.Job.List:%s()"):format(ability), 3)
  if ability and not client.abilities(method)[ability] then
    local why = (ability == "each" or ability == "all") and "gives no list" or "is no blocking query"
    error(("%s has no :%s(), because it %s"):format(method.name, ability, why), 3)
  elseif meanings[given] then
    error(("call it with a dot, as in client.%s({...})"):format(method.name), 3)
  end
  local request, problem = requests.prepare(method, given)
  return meaning.link(), method, request or error(problem, 3)
end

---@param link sdk.Client
---@param method api.Method
---@param request table
---@return any result, any meta_or_problem, integer? status, integer? index of a failure
local function call(link, method, request)
  local response, problem, status, index = link:send(method, request)
  if not response then
    return nil, problem, status, index
  end
  local result, meta = link:receive(method, false, response)
  if result and method.streams then
    return require("sdk.streams")[method.converses and "session" or "stream"](result)
  elseif result == false and method.result_type:find("^%[%]") then
    result = {}
  end
  requests.note_result(method, result)
  return result, meta
end

--- Returns a function that gives the next page; nil at the end; or nil, a message and a status.
---@param link sdk.Client
---@param method api.Method
---@param request table
---@return fun(): table?, string?, integer?
local function pages(link, method, request)
  local more = true
  request.PerPage = request.PerPage or PAGE
  return function()
    if not more then
      return nil
    end
    local page, meta, status = call(link, method, request)
    if not page then
      return nil, meta, status
    end
    more, request.NextToken = meta.NextToken ~= "", meta.NextToken
    return page
  end
end

--- Returns a function that gives the result, and after that waits until it differs. An object that does not
--- exist is `false`. Once the agent has answered, outages and elections are waited out.
---@param link sdk.Client
---@param method api.Method
---@param request table
---@return fun(): any, any, integer?
local function changes(link, method, request)
  local last
  return function()
    local pause = LEAST_PAUSE
    while true do
      local result, meta, status, index = call(link, method, request)
      if status == NOT_FOUND and method.missing then
        result, meta = false, { Index = index, KnownLeader = true, NextToken = "" }
      elseif result == nil and (last == nil or status and status < 500 and status ~= 429) then
        return nil, meta, status
      end
      local moved = result ~= nil and meta.Index ~= request.MinQueryIndex
      request.MinQueryIndex = result ~= nil and meta.Index or request.MinQueryIndex
      if result ~= nil and not tables.deep_equal(result, last) then
        last = tables.deep_copy(result)
        return result, meta
      end
      pause = moved and LEAST_PAUSE or math.min(pause * 2, result == nil and LONGEST_PAUSE or duration.SECOND)
      async.sleep(pause)
    end
  end
end

local Method = {}

function Method:each(given)
  local next_page, page, position = pages(open(self, "each", given)), {}, 0
  return function()
    while position == #page do
      local following, problem = next_page()
      if not following then
        return problem and error(problem, 2)
      end
      page, position = following, 0
    end
    position = position + 1
    return page[position]
  end
end

function Method:all(given)
  local next_page, items = pages(open(self, "all", given)), {}
  while true do
    local page, problem, status = next_page()
    if problem then
      return nil, problem, status
    elseif not page then
      return items
    end
    tables.extend(items, page)
  end
end

function Method:watch(given)
  local following = changes(open(self, "watch", given))
  return function()
    local result, meta = following()
    return result == nil and error(meta, 2) or result, meta
  end
end

function Method:wait_for(given, condition, timeout)
  local link, method, request = open(self, "wait_for", given)
  local limit = require("sdk.library").duration(timeout or "5m")
  if type(condition) ~= "function" or not limit then
    error(
      ('%s:wait_for takes a request, a function, and perhaps a duration such as "30s"'):format(method.name),
      2
    )
  end
  local following = changes(link, method, request)
  local outcome = table.pack(async.timeout(limit, function()
    while true do
      local result, meta, status = following()
      if result == nil or result and condition(result) then
        return result, meta, status
      end
    end
  end))
  if not outcome[1] then
    return nil, ("timed out after %s waiting for %s"):format(duration.format(limit), method.name)
  end
  return table.unpack(outcome, 2, outcome.n)
end

local METHOD = {
  __index = Method,
  __call = function(self, given)
    local result, meta, status = call(open(self, nil, given))
    if result == nil then
      return nil, meta, status
    end
    return result, meta
  end,
  __tostring = function(self)
    return "method " .. meanings[self].name
  end,
}

---@param metatable table
---@param meaning sdk.Meaning
---@return table
local function stand_for(metatable, meaning)
  local object = setmetatable({}, metatable)
  meanings[object] = meaning
  return object
end

---@param what string
---@param name any
---@param known table<string, any>
---@return string
local function unknown(what, name, known)
  return ("%s %q.%s"):format(what, tostring(name), require("hcl.diagnostic").suggest(tostring(name), known))
end

local SERVICE = {
  __index = function(self, key)
    local service = meanings[self]
    local method = api.find(("%s.%s"):format(service.name, key))
    if not method or not method.routes[1] then
      error(unknown(service.name .. " has no method", key, client.services()[service.name] or {}), 2)
    end
    self[key] =
      stand_for(METHOD, { kind = "method", link = service.link, name = method.name, method = method })
    return self[key]
  end,
  __tostring = function(self)
    return "service " .. meanings[self].name
  end,
}

local CLIENT = {
  __index = function(self, key)
    local link = meanings[self].link
    if SETTINGS[key] then
      return link()[key]
    elseif not api.has_service(key) then
      error(unknown("the client has no service", key, client.services()), 2)
    end
    return rawget(rawset(self, key, stand_for(SERVICE, { kind = "service", link = link, name = key })), key)
  end,
  __newindex = function(self, key, value)
    if key ~= "region" and key ~= "namespace" or value ~= nil and type(value) ~= "string" then
      error("only a client's region and namespace can be set, to a string or nil", 2)
    end
    meanings[self].link()[key] = value
  end,
  __tostring = function(self)
    return "client of " .. meanings[self].link().address
  end,
}

client.SETTINGS, client.functions = SETTINGS, Method

---@param link fun(): sdk.Client gives the connection, when one is first needed
---@return table
function client.new(link)
  return stand_for(CLIENT, { kind = "client", link = link })
end

return client
