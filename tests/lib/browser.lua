--- A real headless Chromium, driven by its DevTools protocol. Require `tests.lib.cluster` first.
---
---     local page = browser.open(agent)
---     page:visit("/ui/jobs")
---     page:click("Run a job")
---     page:wait_text("Plan")
---
--- Each call waits for what it needs. A case fails if the page logged an error, threw, or broke its policy.
local async = require("async")
local crypto = require("core.crypto")
local files = require("util.files")
local fs = require("core.fs")
local http = require("net.http.client")
local json = require("json")
local process = require("process")
local sys = require("core.sys")
local tables = require("util.tables")
local test = require("tests.lib.test")
local websocket = require("net.http.websocket")

local browser = {}

local FLAGS = [[--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
  --disable-component-update --disable-sync --disable-extensions --disable-dev-shm-usage --no-proxy-server
  --disable-features=BackForwardCache,SpareRendererForSitePerProcess --disable-breakpad
  --hide-scrollbars --remote-debugging-port=0 about:blank]]

local KEY_CODES = { Enter = 13, Escape = 27, Tab = 9, Backspace = 8, ArrowUp = 38, ArrowDown = 40 }
local CONTROL = 2

--- Finds what a user would mean: a control by its text or label, in the open dialog if there is one.
local FIND = [[
const find = (name, selector) => {
  const root = document.querySelector("dialog[open]") ?? document;
  const names = (each) => [each.innerText, each.ariaLabel, each.labels?.[0]?.firstChild.innerText];
  const fits = (each) => each.checkVisibility() && names(each).some((text) => text?.trim() === name);
  const found = [...root.querySelectorAll(selector)].filter(fits);
  return found.find((each) => each.closest("main")) ?? found[0];
};]]

local Page = {}
Page.__index = Page

function Page:note(method, params)
  if method == "Runtime.exceptionThrown" then
    local details = params.exceptionDetails
    table.insert(self.errors, details.exception and details.exception.description or details.text)
  elseif method == "Runtime.consoleAPICalled" and params.type == "error" then
    table.insert(self.errors, tostring(params.args[1].description or params.args[1].value))
  elseif method == "Log.entryAdded" and params.entry.level == "error" then
    table.insert(self.errors, params.entry.text .. " " .. (params.entry.url or ""))
  end
end

function Page:listen()
  for text in self.socket.receive, self.socket do
    local message = json.decode(text)
    if message.id then
      self.replies[message.id] = message
      self.replied:notify()
    else
      self:note(message.method, message.params)
    end
  end
  self.closed = true
  self.replied:notify()
end

--- Calls a method of the protocol.
function Page:send(method, params)
  self.sent = self.sent + 1
  local id = self.sent
  assert(self.socket:send(json.encode({ id = id, method = method, params = params })))
  while not self.replies[id] do
    assert(not self.closed, "the browser has gone")
    self.replied:wait()
  end
  local reply = self.replies[id]
  self.replies[id] = nil
  return reply.result or error(method .. ": " .. reply.error.message, 2)
end

--- Runs the body of an async JavaScript function, whose arguments are `args`, and returns its result.
function Page:eval(body, ...)
  local arguments = table.concat(tables.map({ ... }, json.encode), ",")
  local reply = self:send("Runtime.evaluate", {
    expression = ("(async (...args) => { %s\n%s })(%s)"):format(FIND, body, arguments),
    returnByValue = true,
    awaitPromise = true,
  })
  assert(not reply.exceptionDetails, reply.result.description)
  return reply.result.value ~= json.null and reply.result.value or nil
end

--- Waits until `eval` gives something true.
function Page:wait(what, body, ...)
  local arguments = { ... }
  return test.wait_for(what, function()
    return self:eval(body, table.unpack(arguments))
  end)
end

--- Loads an address of the agent, or a whole URL, afresh.
function Page:visit(address)
  self:eval("window.isLeft = true")
  self:send("Page.navigate", { url = address:find("^/") and self.agent.address .. address or address })
  self:wait(address, "return !window.isLeft && document.readyState === 'complete'")
end

--- Goes to an address as a link does, which is much quicker than a visit.
function Page:follow(address)
  self:eval("history.pushState(null, '', args[0]); dispatchEvent(new PopStateEvent('popstate'))", address)
end

--- The text that is shown, in all of the page or in the first element that a CSS selector names.
function Page:text(selector)
  return self:eval("return document.querySelector(args[0])?.innerText", selector or "body") or ""
end

function Page:wait_text(text, selector)
  test.wait_for(("the text %q"):format(text), function()
    return self:text(selector):find(text, 1, true)
  end)
end

--- Clicks the link or button that has this text or label, once it is enabled and nothing covers it.
function Page:click(name)
  self:wait(
    ("%q to be clickable"):format(name),
    [[const control = find(args[0], "a, button, summary, input[type=checkbox], input[type=radio]");
    if (!control || control.disabled || control.ariaDisabled === "true") return null;
    control.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = control.getBoundingClientRect();
    if (!control.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return null;
    control.focus();
    control.click();
    return true;]],
    name
  )
end

--- Why the button with this text is disabled; "" if it is not.
function Page:refusal(name)
  return self:wait(
    name,
    "const it = find(args[0], 'a, button'); return it && [it.dataset.reason ?? '']",
    name
  )[1]
end

--- Replaces the text of the input that has this label, or picks the option of a list that has this value.
function Page:fill(label, text)
  self:wait(
    ("the input %q"):format(label),
    [[const input = find(args[0], "input, textarea, select");
    if (!input) return false;
    input.focus();
    input.value = args[1];
    if (input.localName === "select" && input.value !== args[1]) return false;
    for (const name of ["input", "change"]) input.dispatchEvent(new Event(name, { bubbles: true }));
    return true;]],
    label,
    text
  )
end

--- Presses one key, such as "g", "Enter" or "Control+k", wherever the focus is.
function Page:press(chord)
  local key = chord:match("^Control%+(.+)$") or chord
  local event =
    { key = key, modifiers = key ~= chord and CONTROL or 0, windowsVirtualKeyCode = KEY_CODES[key] }
  local text = key == "Enter" and "\r" or #chord == 1 and key or nil
  self:send("Input.dispatchKeyEvent", tables.merge(event, { type = "keyDown", text = text }))
  self:send("Input.dispatchKeyEvent", tables.merge(event, { type = "keyUp" }))
end

--- Presses a key for each character; a newline is Enter.
function Page:type(text)
  for character in text:gmatch(".") do
    self:press(character == "\n" and "Enter" or character)
  end
end

--- Leaves the browser signed in with a token, or with none, for the next visit.
function Page:use_token(secret)
  self:visit("/ui/settings.json")
  self:eval("localStorage.setItem('drover.token', args[0]); sessionStorage.clear()", secret or "")
end

--- Options: `width`, `height`, `scale` and `dark`.
function Page:emulate(options)
  self:send("Emulation.setDeviceMetricsOverride", {
    width = options.width or 1360,
    height = options.height or 850,
    deviceScaleFactor = options.scale or 1,
    mobile = false,
  })
  local scheme = { name = "prefers-color-scheme", value = options.dark and "dark" or "light" }
  local calm = { name = "prefers-reduced-motion", value = "reduce" } -- drawing without a GPU is costly
  self:send("Emulation.setEmulatedMedia", { features = { scheme, calm } })
end

function Page:screenshot(path)
  self:wait(
    "the page to come to rest",
    [[const read = () => document.querySelector("main").innerText;
    const before = read();
    await new Promise((resolve) => setTimeout(resolve, 400));
    return before === read() && !document.querySelector(".loading");]]
  )
  assert(fs.write(path, assert(crypto.from_base64(self:send("Page.captureScreenshot").data))))
end

--- Lets errors that hold this text pass, such as "status of 404" for a request that is meant to fail.
function Page:tolerate(text)
  table.insert(self.tolerated, text)
end

function Page:check_errors()
  local unexpected = tables.filter(self.errors, function(text)
    return #tables.filter(self.tolerated, function(part)
      return text:find(part, 1, true)
    end) == 0
  end)
  assert(not unexpected[1], "the browser's console has errors:\n" .. table.concat(unexpected, "\n"))
end

--- Starts Chromium, and returns a WebSocket to its one tab.
local function launch()
  local command, profile = { test.need("chromium") }, test.directory()
  command[2] = "--user-data-dir=" .. profile
  command[3] = sys.uid() == 0 and "--no-sandbox" or nil
  for flag in FLAGS:gmatch("%S+") do
    command[#command + 1] = flag
  end
  local child = assert(process.spawn(command, {
    env = { HOME = profile, TMPDIR = profile, XDG_CONFIG_HOME = false, XDG_CACHE_HOME = false },
    stdout = "null",
    stderr = "null",
  }))
  test.cleanup(function()
    child:signal("SIGKILL")
    child:wait()
  end)
  return test.wait_for("Chromium to start", function()
    local link =
      http.new("127.0.0.1:" .. assert(files.read(profile .. "/DevToolsActivePort")):match("^(%d+)\n"))
    local tab = tables.find(json.decode(assert(link:request("GET", "/json/list")).body), "type", "page")
    return websocket.from_response(assert(link:open("GET", "/devtools/page/" .. tab.id, websocket.offer())))
  end, 60)
end

--- A browser for the rest of the case, signed in with the agent's management token if it has one.
function browser.open(agent)
  local page = setmetatable(
    { agent = agent, socket = launch(), sent = 0, replies = {}, replied = async.signal(), errors = {} },
    Page
  )
  page.tolerated = { "/favicon.ico" } -- asked for beside anything that is not a page
  local listener = async.spawn(page.listen, page)
  test.cleanup(function(failed)
    if failed and not page.closed then
      print("# the page shows:\n# " .. page:text():sub(1, 3000):gsub("\n+", "\n# "))
    end
    listener:cancel()
    page:check_errors()
  end)
  page:send("Runtime.enable")
  page:send("Log.enable")
  page:send("Emulation.setFocusEmulationEnabled", { enabled = true })
  page:emulate({})
  if agent.token then
    page:use_token(agent.token)
  end
  return page
end

return browser
