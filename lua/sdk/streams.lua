--- What scripts get from methods that stream or converse. sdk.reference describes their functions.
local json = require("json")
local schema = require("schema")

local streams = {}

---@class sdk.Stream
---@field package response net.Response
---@field package held string read, and not yet handed out
local Stream = {}
Stream.__index = Stream

---@param response net.Response
---@return sdk.Stream
function streams.stream(response)
  return setmetatable({ response = response, held = "" }, Stream)
end

---@return string?, string?
function Stream:read()
  local held = self.held
  self.held = ""
  if held ~= "" then
    return held
  end
  return self.response:read()
end

---@return string?, string?
function Stream:read_all()
  local held, rest, problem = self.held, self.response:read_all()
  self.held = ""
  return rest and held .. rest, problem
end

--- The stream is also the loop's closing value, so leaving the loop closes it.
---@return function, nil, nil, sdk.Stream
function Stream:lines()
  local function next_line()
    local parts = {}
    while true do
      local bytes, problem = self:read()
      if not bytes then
        return problem and error(problem, 2) or parts[1] and table.concat(parts) or nil
      end
      local ending = bytes:find("\n", 1, true)
      parts[#parts + 1] = bytes:sub(1, (ending or 0) - 1)
      if ending then
        self.held = bytes:sub(ending + 1)
        return table.concat(parts)
      end
    end
  end
  return next_line, nil, nil, self
end

function Stream:close()
  self.response:close()
end
Stream.__close = Stream.close

---@class sdk.Session
---@field package socket net.WebSocket
local Session = {}
Session.__index = Session

---@param socket net.WebSocket
---@return sdk.Session
function streams.session(socket)
  return setmetatable({ socket = socket }, Session)
end

---@param bytes string? nil ends the input
---@return true?, string?
function Session:write(bytes)
  return self.socket:send(schema.type("ExecInput"):to_json({ Stdin = { Data = bytes, Close = not bytes } }))
end

---@param output fun(bytes: string, name: "stdout"|"stderr")?
---@return integer? code, string? problem
function Session:wait(output)
  local _ <close> = self
  while true do
    local text, problem = self.socket:receive()
    local frame = text and schema.type("ExecOutput"):from_json(text)
    if not frame or frame == json.null then
      return nil, problem or "the connection ended before the command did"
    end
    for _, name in ipairs({ "stdout", "stderr" }) do
      if output and frame[name] and (frame[name].Data or "") ~= "" then
        output(frame[name].Data, name)
      end
    end
    if frame.exited then
      return (frame.result or {}).exit_code or 0
    end
  end
end

function Session:close()
  local _ <close> = self.socket
end
Session.__close = Session.close

return streams
