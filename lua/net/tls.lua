--- Handshakes, which turn a `net.Connection` into an encrypted one. Their arithmetic runs on the
--- thread pool.
local async = require("async")
local names = require("tls.names")
local net = require("net")
local registry = require("tls.registry")
local socket = require("core.socket")

local tls = {}

--- The problem when the peer closed without a word, as one that does not speak TLS may.
tls.UNANSWERED = "tls: the peer closed the connection without an answer"

--- So that a crowd of new connections leaves the pool to files, and the processors to other work.
local MOST_AT_ONCE = 2

---@class net.TlsOptions
---@field material tls.Material? from `tls.registry`; else the system's authorities
---@field server_name string? the name to ask for and to expect; else the host that is dialled
---@field any_name boolean? the certificate must be trusted, but may be for any name
---@field skip_verify boolean?

local running = 0
local waiting = async.queue()

local function start_waiting_steps()
  while running < MOST_AT_ONCE and waiting:size() > 0 do
    local step = waiting:pop()
    if step.wake then
      running = running + 1
      step.session:handshake(step.input, function(...)
        running = running - 1
        if step.wake then
          step.wake(...)
        end
        start_waiting_steps()
      end)
    end
  end
end

---@param session core.TlsSession
---@param input string
---@return string output, boolean done, string? problem
local function take_step(session, input)
  return async.await(function(wake)
    local step = { session = session, input = input, wake = wake }
    waiting:push(step)
    start_waiting_steps()
    return function()
      step.wake = nil
    end
  end)
end

---@param connection net.Connection
---@param session core.TlsSession
---@param input string
---@return string? problem
local function exchange(connection, session, input)
  local heard = input ~= ""
  while true do
    local output, done, problem = take_step(session, input)
    if output ~= "" then
      connection:send(output)
    end
    if done or problem then
      return problem and "tls: " .. problem
    end
    local bytes = connection:read()
    if not bytes then
      return heard
          and "tls: the peer closed the connection during the handshake: it may need another certificate"
        or tls.UNANSWERED
    elseif not heard and bytes:find("^HTTP/") then
      return "tls: the server gave an HTTP response to an HTTPS client"
    end
    input, heard = bytes, true
  end
end

--- Sets `connection.certificate` if `verify` is set.
---@param connection net.Connection
---@param verify boolean
---@param input string
---@param session core.TlsSession?
---@param problem string? why there is no session
---@return string? problem
local function shake_hands(connection, verify, input, session, problem)
  if not session then
    return "tls: " .. problem
  end
  local _ <close> = async.defer(function()
    if connection.tls ~= session then
      session:close()
    end
  end)
  problem = exchange(connection, session, input)
  if not problem and verify then
    connection.certificate, problem = names.leaf(session:chain())
    problem = problem and "tls: " .. problem
  end
  if problem or not connection:fd() then
    return problem or connection.problem
  end
  connection:secure(session)
end

--- The accepting side. After a failure the caller closes the connection.
---@param connection net.Connection
---@param material tls.Material
---@param verify boolean the peer must show a trusted certificate
---@param input string what has been read of the handshake
---@return true?, string?
function tls.accept(connection, material, verify, input)
  local problem = shake_hands(connection, verify, input, material.context:session(true, verify))
  return not problem or nil, problem
end

--- The dialling side. After a failure the caller closes the connection.
---@param connection net.Connection
---@param name string
---@param options net.TlsOptions
---@return true?, string?
function tls.connect(connection, name, options)
  local material, problem = options.material, nil
  if not material then
    material, problem = registry.system()
  end
  if not material then
    return nil, problem
  end
  local verify, sni = not options.skip_verify, not socket.is_ip(name) and name or nil
  problem = shake_hands(connection, verify, "", material.context:session(false, verify, sni))
  local leaf = connection.certificate
  if not problem and leaf and not options.any_name and not names.cover(leaf, name) then
    problem = ("tls: the peer's certificate is valid for %s, not %s"):format(names.describe(leaf), name)
  end
  return not problem or nil, problem
end

--- As `net.dial`, with a handshake.
---@param address string
---@param options net.TlsOptions
---@return net.Connection?, string?
function tls.dial(address, options)
  local connection, problem = net.dial(address)
  if not connection then
    return nil, problem
  end
  local secured
  local _ <close> = async.defer(function()
    if not secured then
      connection:close()
    end
  end)
  secured, problem =
    tls.connect(connection, options.server_name or net.split(address) or "localhost", options)
  return secured and connection, problem
end

return tls
