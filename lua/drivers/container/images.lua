--- One engine's images: fetches them, and removes those that it fetched once no task has used them for a while.
local async = require("async")
local crypto = require("core.crypto")
local duration = require("util.duration")
local engines = require("drivers.container.engine")
local file = require("core.file")
local json = require("json")
local logger = require("log").named("client.container")

local images = {}

local UPLOAD_PIECE = 256 * 1024
local LONGEST_LINE = 1 << 20

---@class drivers.container.Image
---@field id string
---@field fetched boolean? it came through drover, which may therefore remove it

---@class drivers.container.Reference
---@field text string
---@field repository string
---@field version string a tag or a digest
---@field registry string

---@class drivers.container.Images
---@field package engine drivers.container.Engine
---@field package gc table
---@field package uses table<string, { count: integer, fetched: boolean?, remover: async.Task? }>
---@field package pulls table<string, { over: async.Signal, done: boolean?, problem: string? }>
local Images = {}
Images.__index = Images

---@param driver drivers.Containers
---@param engine drivers.container.Engine
---@return drivers.container.Images
function images.of(driver, engine)
  engine.images = engine.images
    or setmetatable({ engine = engine, gc = driver.options.gc, uses = {}, pulls = {} }, Images)
  return engine.images
end

---@param text string
---@return drivers.container.Reference?, string?
function images.parse(text)
  if #text > 1024 or not text:find("^%w[%w._/:@-]*$") or text:find("/[./]") then
    return nil, ("%q is not the name of an image"):format(text)
  end
  local name, digest = text:match("^([^@]*)@?(.*)$")
  local repository, tag = name:match("^(.*):([^/:]+)$")
  local first = name:match("^([^/]*)/") or ""
  return {
    text = text,
    repository = repository or name,
    version = digest ~= "" and digest or tag or "latest",
    registry = (first:find("[.:]") or first == "localhost") and first or "docker.io",
  }
end

--- Docker has deprecated `error`, and Podman's own API has nothing else.
---@param line table
---@return string?
local function failure_in(line)
  local message = type(line.errorDetail) == "table" and line.errorDetail.message or line.error or ""
  return message ~= "" and tostring(message) or nil
end

--- Reads a stream of JSON lines to its end.
---@param response net.Response
---@param silence integer? how long it may say nothing
---@return table? last its last line
---@return string? problem
local function follow(response, silence)
  local pending, last = "", {}
  repeat
    local in_time, bytes, problem = async.timeout(silence or duration.HOUR, function()
      return response:read()
    end)
    if not in_time or problem then
      return nil, problem or "the engine has reported no progress for too long"
    end
    for piece, ending in (bytes or "\n"):gmatch("([^\n]*)(\n?)") do
      pending = pending .. piece
      if #pending > LONGEST_LINE then
        return nil, ("a line of the engine's reply exceeds %d bytes"):format(LONGEST_LINE)
      elseif ending ~= "" then
        last, pending = pending:find("%S") and engines.decode(pending) or last, ""
      end
      if failure_in(last) then
        return nil, failure_in(last)
      end
    end
  until not bytes
  return last
end

---@class drivers.container.Pull
---@field path string
---@field query table
---@field credentials table?
---@field timeout integer
---@field silence integer?

--- Tasks that want the same image with the same credentials share one pull.
---@param pull drivers.container.Pull
---@return string? problem
function Images:pull(pull)
  local auth = pull.credentials and crypto.to_base64(json.encode(pull.credentials))
  local headers = { ["X-Registry-Auth"] = auth and auth:gsub("[+/]", { ["+"] = "-", ["/"] = "_" }) }
  local key = json.encode(pull.query) .. (auth or "")
  local in_time, problem = async.timeout(pull.timeout, function()
    while self.pulls[key] do
      local other = self.pulls[key]
      other.over:wait()
      if other.done then
        return other.problem
      end
    end
    local own = { over = async.signal() }
    self.pulls[key] = own
    local _ <close> = async.defer(function()
      self.pulls[key] = nil
      own.over:notify()
    end)
    local response <close>, refusal =
      self.engine:open("POST", pull.path, { query = pull.query, headers = headers })
    own.problem = response and select(2, follow(response, pull.silence)) or refusal
    own.done = true
    return own.problem
  end)
  return not in_time and ("not finished after %s"):format(duration.format(pull.timeout)) or problem
end

--- Gives the engine an archive.
---@param api_path string
---@param directory string which no link may lead out of
---@param name string relative to that directory
---@return table? reply, string? problem
function Images:load(api_path, directory, name)
  local root <close>, problem = file.open(directory, "directory")
  if not root then
    return nil, problem
  end
  local archive <close>, failure, code = root:beneath(name, true)
  if not archive then
    return nil, code == "EXDEV" and "it is outside the allocation's directory" or failure
  end
  local response <close>, refusal = self.engine:open("POST", api_path, {
    query = { quiet = true },
    headers = { ["Content-Type"] = "application/x-tar" },
    body = function()
      return (archive:read(UPLOAD_PIECE))
    end,
  })
  if not response then
    return nil, refusal
  end
  return follow(response)
end

---@param image drivers.container.Image
function Images:hold(image)
  local use = self.uses[image.id] or { count = 0 }
  if use.remover then
    use.remover:cancel()
  end
  use.count, use.fetched, use.remover = use.count + 1, use.fetched or image.fetched, nil
  self.uses[image.id], image.fetched = use, use.fetched
end

--- The engine refuses to remove an image that has a container or a second name, and is not forced.
---@param image drivers.container.Image
function Images:release(image)
  local use = self.uses[image.id]
  use.count = use.count - 1
  if use.count == 0 and use.fetched and self.gc.image then
    use.remover = async.spawn(function()
      async.sleep(self.gc.image_delay)
      self.uses[image.id] = nil
      local _, problem = self.engine:call("DELETE", "/images/" .. image.id)
      logger:debug("removing an unused image", "image_id", image.id, "error", problem or "none")
    end)
  elseif use.count == 0 then
    self.uses[image.id] = nil
  end
end

return images
