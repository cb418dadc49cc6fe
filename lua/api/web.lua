--- Serves the web interface in cmd/web: its files under /ui/assets, and its one page at any other /ui address.
local assets = require("core.assets")
local json = require("json")
local message = require("net.http.message")
local sys = require("core.sys")

local CONTENT_TYPES = {
  html = "text/html; charset=utf-8",
  js = "text/javascript; charset=utf-8",
  css = "text/css; charset=utf-8",
  svg = "image/svg+xml",
  json = "application/json",
}

local DIRECTIVES =
  { "DefaultSrc", "ScriptSrc", "StyleSrc", "ImgSrc", "ConnectSrc", "FormAction", "FrameAncestors" }

-- An address can hold a one-time token, so none is passed on as a referrer.
local PROTECTIVE = message.headers({
  ["X-Content-Type-Options"] = "nosniff",
  ["Referrer-Policy"] = "no-referrer",
  ["Cross-Origin-Resource-Policy"] = "same-origin",
  ["Cache-Control"] = "no-cache",
  Vary = "Accept-Encoding",
})

---@param policy table a ContentSecurityConfig
---@return string
local function policy_header(policy)
  local text = ""
  for _, field in ipairs(DIRECTIVES) do
    local directive = field:gsub("(%l)(%u)", "%1-%2"):lower()
    text = ("%s%s %s; "):format(text, directive, table.concat(policy[field], " "))
  end
  return message.header("Content-Security-Policy", text .. "base-uri 'none'")
end

---@param gzipped string
---@return string
local function decompress(gzipped)
  local stream, parts, used, ended = require("core.gzip").decompressor(), {}, 0, false ---@type any, any, any, any
  while not ended do
    parts[#parts + 1], used, ended = assert(stream:next(gzipped, used))
  end
  return table.concat(parts)
end

---@param header string?
---@return boolean
local function accepts_gzip(header)
  local terms = (header or ""):lower():match("%f[%w]gzip%f[%W]([^,]*)")
  return terms ~= nil and tonumber(terms:match("q=([%d.]+)") or "1") ~= 0
end

--- With DROVER_LUA_DIR the files come from the tree, as the Lua does.
---@param name string
---@return string?
local function from_tree(name)
  local tree = os.getenv("DROVER_LUA_DIR") or ""
  return tree ~= "" and require("util.files").read(tree .. "/cmd/web/" .. name) or nil
end

---@param exchange net.Exchange
---@param name string
---@param headers string
local function send_file(exchange, name, headers)
  local content_type = CONTENT_TYPES[name:match("^[%w_/-]+%.(%l+)$")]
  local plain = content_type and from_tree(name)
  local gzipped = content_type and assets.read(name)
  if not plain and not gzipped then
    return exchange:fail(404, "no such file")
  end
  headers = headers .. message.header("Content-Type", content_type)
  if plain then
    return exchange:respond(200, headers, plain)
  end
  ---@cast gzipped string
  -- A gzip file ends with the checksum and the length of its content.
  local tag = ('"%016x"'):format((string.unpack(">i8", gzipped, -8)))
  headers = headers .. message.header("ETag", "W/" .. tag)
  if (exchange.headers["if-none-match"] or ""):find(tag, 1, true) then
    exchange:respond(304, headers, "")
  elseif accepts_gzip(exchange.headers["accept-encoding"]) then
    exchange:respond(200, headers .. "Content-Encoding: gzip\r\n", gzipped)
  else
    exchange:respond(200, headers, decompress(gzipped))
  end
end

--- What the page and commands need of the configuration, which not every token may read.
---@param config table an AgentConfig
---@return string
local function settings_of(config)
  local ui = config.UI
  return json.encode({
    Region = config.Region,
    Version = sys.version,
    Enabled = ui.Enabled,
    ShowCLIHints = ui.ShowCLIHints,
    Label = ui.Label,
    Consul = ui.Consul,
    Vault = ui.Vault,
  })
end

---@param config table an AgentConfig
---@param exchange net.Exchange for "/", or for an address under "/ui"
return function(config, exchange)
  local path, query = exchange.target:match("^([^?]*)(.*)$")
  local headers = PROTECTIVE .. policy_header(config.UI.ContentSecurityPolicy)
  if not config.UI.Enabled then
    exchange:fail(404, "the web interface is switched off by the agent's ui block")
  elseif exchange.method ~= "GET" and exchange.method ~= "HEAD" then
    exchange:fail(405, "Invalid method", "Allow: GET, HEAD\r\n")
  elseif path == "/" or path == "/ui" then
    exchange:respond(307, message.header("Location", "/ui/" .. query), "")
  elseif path == "/ui/settings.json" then
    exchange:respond(200, headers .. message.header("Content-Type", CONTENT_TYPES.json), settings_of(config))
  else
    send_file(exchange, path:match("^/ui/assets/(.*)$") or "index.html", headers)
  end
end
