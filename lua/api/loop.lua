--- A further API loop: a thread that answers the portable requests of connections that `api.loops` lends it.
local Deputy = require("server.deputy")
local async = require("async")
local http_server = require("net.http.server")
local json = require("json")
local net = require("net")

local HEAD = "<zj"

local parent = assert(require("core.thread").parent)

---@type table<integer, net.Connection>, table<integer, async.Wake>
local borrowed, asked = {}, {}
local last_question, given_back = 0, async.signal()

--- Waits for the main loop's answer.
---@param kind string
---@param question string
---@return string?, string?
local function ask(kind, question)
  last_question = last_question + 1
  local number = last_question
  parent:send(HEAD:pack(kind, number) .. question)
  return async.await(function(wake)
    asked[number] = wake
    return function()
      asked[number] = nil
    end
  end)
end

---@param number integer
---@param handle fun(exchange: net.Exchange)
---@param common string
local function serve(number, handle, common)
  local connection, unread, session = borrowed[number], nil, nil
  local _ <close> = async.defer(function()
    borrowed[number] = nil
    parent:send(HEAD:pack(unread and "back" or "closed", number) .. (unread or ""), session)
    given_back:notify()
  end)
  local _ <close> = connection
  local unanswered = connection and http_server.answer_borrowed(connection, handle, common)
  if unanswered then
    unread, session = connection:give_back()
    unread = unread and unanswered .. unread
  end
end

---@param stop fun()
local function wind_up(stop)
  for _, connection in pairs(borrowed) do
    connection:recall()
  end
  while next(borrowed) do
    given_back:wait()
  end
  if package.loaded["server.scripts.journal"] then
    require("server.scripts.journal").settle()
  end
  stop()
end

---@param argument string
return function(argument)
  local text, start = string.unpack("z", argument)
  local server, common = Deputy.new(json.decode(text), ask), argument:sub(start)
  local handle = require("api.http")({ server = server, config = server.config })
  async.await(function(stop)
    parent:listen(function(message, session)
      local kind, number, rest = HEAD:unpack(message --[[@as string]])
      local connection, detail = borrowed[number], assert(message):sub(rest)
      if kind == "lend" then
        borrowed[number] = net.borrow(assert(math.tointeger(detail)), session)
        async.spawn(serve, number, handle, common)
      elseif kind == "recall" and connection then
        connection:recall()
      elseif kind == "drop" and connection then
        connection:close()
      elseif kind == "answer" and asked[number] then
        asked[number](detail)
      elseif kind == "problem" and asked[number] then
        asked[number](nil, detail)
      elseif kind == "dismiss" then
        async.spawn(wind_up, stop)
      elseif kind == "stop" then
        stop()
      end
    end)
  end)
end
