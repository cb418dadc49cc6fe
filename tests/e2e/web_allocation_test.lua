-- An allocation's pages, in a real browser.
local cluster = require("tests.lib.cluster")
local browser = require("tests.lib.browser") -- after the cluster, which moves the test into its namespaces
local crypto = require("core.crypto")
local files = require("util.files")
local fs = require("core.fs")
local test = require("tests.lib.test")

local MARKUP = "<b id=planted>bold</b>"
local PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

local SCRIPT = ([[
trap 'echo got the signal' USR1
echo '%s'; printf '\033[31mred alert\033[0m\n'; echo a complaint >&2
while :; do sleep 0.2; done]]):format(MARKUP)

local function shows_as_text(page, selector)
  page:wait_text(MARKUP, selector)
  test.equal(page:eval("return document.querySelectorAll('#planted').length"), 0)
end

local function read_logs(page)
  page:click("Logs")
  shows_as_text(page, ".output")
  page:wait_text("red alert", ".output .red")
  page:click("Signal")
  page:fill("Signal", "SIGUSR1")
  page:click("Signal")
  page:wait_text("got the signal", ".output")
  page:fill("Search the lines", "ALERT")
  page:wait_text("alert", ".output mark")
  test.equal(page:text(".output"), "red alert")
  page:fill("Search the lines", "")
  page:wait_text("got the signal", ".output")
  page:click("stderr")
  page:wait_text("a complaint", ".output")
end

local function browse_files(page, home, directory)
  assert(fs.write(directory .. "/page.html", MARKUP))
  assert(fs.write(directory .. "/drawing.svg", ("<svg>%s</svg>"):format(MARKUP)))
  assert(fs.write(directory .. "/pixel.png", assert(crypto.from_base64(PIXEL))))
  assert(fs.write(directory .. "/data 100%", "\0\1\2"))
  page:follow(home .. "/t/fs/local") -- Nomad's address for a task's files
  for _, name in ipairs({ "page.html", "drawing.svg" }) do
    page:click(name)
    shows_as_text(page, "pre")
    page:click("local")
  end
  page:click("pixel.png")
  page:wait("the picture", "return document.querySelector('img.preview')?.naturalWidth === 1")
  page:click("local")
  page:click("data 100%")
  page:wait_text("This is not text")
  local downloads = test.directory()
  page:send("Browser.setDownloadBehavior", { behavior = "allow", downloadPath = downloads })
  page:click("Download")
  test.wait_for("the download", function()
    return files.read(downloads .. "/data 100%") == "\0\1\2"
  end)
end

local function use_terminal(page, alloc)
  page:follow(("/ui/exec/web/g/t?allocation=%s"):format(alloc.ID:sub(1, 8))) -- also Nomad's
  page:click("Screen reader") -- which puts the terminal's text on the page, beside its canvas
  page:click("Connect")
  page:wait_text("connected")
  page:type("echo $((6 * 7))nd\n")
  page:wait_text("42nd", ".xterm-accessibility-tree")
  page:type("exit 3\n")
  page:wait_text("exited with 3")
end

test.case("an operator reads an allocation's logs and files, runs a command in it, and stops it", function()
  cluster.only_drover("Nomad has another web interface")
  local agent = cluster.single({ acl = true })
  agent:run(cluster.job("web", cluster.group("g", cluster.task("t", SCRIPT))))
  local alloc, page = agent:wait_allocs("web", "running")[1], browser.open(agent)
  local home = "/ui/allocations/" .. alloc.ID
  page:visit("/ui/allocations")
  page:click(alloc.ID:sub(1, 8))
  page:wait_text("Task started by client")
  page:wait_text("of 32 MiB", ".columns")

  read_logs(page)
  browse_files(page, home, ("%s/alloc/%s/t/local"):format(agent.data_dir, alloc.ID))
  use_terminal(page, alloc)

  page:click("Overview")
  page:click("Restart")
  page:wait_text("It stays on its node", "dialog")
  page:click("Restart")
  page:wait_text("Restart Signaled")
  page:wait("the dialog to close", "return !document.querySelector('dialog[open]')")
  page:click("Stop")
  page:wait_text("the scheduler replaces it", "dialog")
  test.equal(agent:get("/v1/allocation/" .. alloc.ID).DesiredStatus, "run")
  page:click("Stop")
  page:wait_text("Replaced by")

  page:use_token((agent:grant('namespace "default" { policy = "read" }')))
  page:visit(home .. "/t/logs")
  page:wait_text("Your token lacks read-logs")
  test.contains(page:refusal("Stop"), "lacks alloc-lifecycle")
end, 240)

return test.run()
