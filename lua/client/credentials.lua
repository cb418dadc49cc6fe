--- What the node shows the servers: the identity that they signed for it, its secret while it has no
--- good one, and an introduction token when they do not know it.
local files = require("util.files")
local logger = require("log").named("client")

local credentials = {}

---@class client.Credentials
---@field renewing boolean? the next heartbeat is to ask for a new identity
---@field package client client.Client
---@field package identity table its ClientIdentity
---@field package trusted boolean? the JWT came from the servers that it now has, and has not been refused
---@field package refusals integer of registrations, since the servers last gave it an identity
local Credentials = {}
Credentials.__index = Credentials

---@param client client.Client
---@param identity table a ClientIdentity
---@return client.Credentials
function credentials.new(client, identity)
  return setmetatable({ client = client, identity = identity, refusals = 0 }, Credentials)
end

--- The last identity that the servers signed.
---@return string?
function Credentials:signed()
  return self.identity.JWT ~= "" and self.identity.JWT or nil
end

--- A heartbeat that uses the secret is answered with a new identity.
---@return string
function Credentials:for_calls()
  return self.trusted and self.identity.JWT or self.identity.SecretID
end

--- The file is read each time, so a refused node can be given a token while it runs.
---@return string
function Credentials:introduction()
  local settings = self.client.settings
  local function given(text)
    return (text or ""):match("%S+")
  end
  return given(os.getenv("DROVER_CLIENT_INTRO_TOKEN"))
    or given(os.getenv("NOMAD_CLIENT_INTRO_TOKEN"))
    or given(settings.client.IntroToken)
    or given(files.read(settings.state_dir .. "/intro_token.jwt"))
    or ""
end

--- Each refusal moves on to the next that it could show. A new node that has an introduction token
--- never tries without it, since that would undo what the token is bound to.
---@return string
function Credentials:for_registration()
  local choices = self:signed() and { self:signed(), self:introduction(), "" } or { self:introduction() }
  return choices[self.refusals % #choices + 1]
end

function Credentials:refused()
  self.refusals, self.trusted = self.refusals + 1, false
end

function Credentials:doubt()
  self.trusted = false
end

--- Keeps the identity of a reply, if it has one.
---@param jwt string?
function Credentials:take(jwt)
  if jwt and jwt ~= "" then
    self.identity.JWT, self.trusted, self.renewing, self.refusals = jwt, true, false, 0
    local _, problem = self.client.store:save_identity(self.identity)
    if problem then
      logger:error("cannot save the node's identity", "error", problem)
    end
  end
end

return credentials
