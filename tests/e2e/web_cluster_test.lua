-- The pages of nodes, servers, variables, volumes, scripts, sinks and access control, in a real browser.
local cluster = require("tests.lib.cluster")
local browser = require("tests.lib.browser") -- after the cluster, which moves the test into its namespaces
local scripts = require("tests.lib.scripts")
local tables = require("util.tables")
local test = require("tests.lib.test")
local volumes = require("tests.lib.volumes")

local MARKUP = "<b id=planted>bold</b>"

--- Opens a dialog, fills it in and agrees. An input that is `true` is a box to tick.
local function answer(page, button, inputs, agree)
  page:click(button)
  page:wait("the dialog", "return !!document.querySelector('dialog[open]')")
  for label, text in pairs(inputs) do
    if text == true then
      page:click(label)
    else
      page:fill(label, text)
    end
  end
  page:click(agree or button)
  page:wait("the dialog to close", "return !document.querySelector('dialog[open]')")
end

local function edit_variable(page, agent)
  local function items()
    return agent:get("/v1/var/app/db").Items
  end
  page:visit("/ui/variables")
  page:click("New variable")
  page:fill("Path", "app/db")
  page:fill("Name 1", "password")
  page:fill("Value 1", "first")
  page:click("Save")
  page:click("Show password")
  page:wait_text("first", ".secret")

  page:click("Edit")
  page:fill("Value 1", "mine")
  agent:put("/v1/var/app/db", { Items = { password = "theirs" } })
  page:wait_text("Someone has changed this variable (password)")
  test.contains(page:refusal("Save"), "their version")
  test.equal(items(), { password = "theirs" })
  answer(page, "Overwrite", {})
  test.equal(items(), { password = "mine" })
end

local function edit_namespace(page, agent)
  page:follow("/ui/administration/namespaces")
  answer(page, "New namespace", { Name = "team" }, "Save")
  page:click("team")
  agent:put("/v1/namespace", { Name = "team", Meta = { owner = "maria" } })
  page:wait_text("maria")
  answer(page, "Edit", { Description = "Ours" }, "Save")
  local saved = agent:get("/v1/namespace/team")
  test.equal({ saved.Description, saved.Meta }, { "Ours", { owner = "maria" } })
  answer(page, "Delete", {})
  test.equal(#agent:get("/v1/namespaces"), 1)
end

local function grant_access(page, agent)
  page:follow("/ui/administration/policies")
  page:click("New policy")
  page:fill("Name", "viewer")
  page:click("Save")
  page:wait_text('namespace "default"', "pre")
  page:follow("/ui/administration/roles")
  answer(page, "New role", { Name = "viewers", viewer = true }, "Save")
  page:follow("/ui/administration/tokens")
  answer(page, "New token", { Name = "guest", viewers = true, ["Expires after"] = "1h" }, "Save")
  answer(page, "Edit", { Name = "visitor" }, "Save")
  page:wait_text("visitor", "h1")
  page:click("Show the secret")
  page:wait_text("-", ".secret span")
  local secret = page:text(".secret span")
  test.equal(agent:as(secret, "GET", "/v1/nodes").status, 200)
  return secret
end

test.case("an operator looks at every page, changes a variable, grants access and drains a node", function()
  cluster.only_drover("Nomad has another web interface")
  local agent = cluster.single({ acl = true })
  agent:run(cluster.job("web", cluster.group("g", cluster.task("t"))))
  local volume = volumes.create(agent, "uploads", "mkdir")
  scripts.apply(agent, scripts.text("fussy", "", 'validate_job = function() error("oops") end'), "-warn-only")
  agent:cli(
    { "job", "validate", "-" },
    { stdin = cluster.job("j", cluster.group("g", cluster.task("t"))), code = false }
  )
  agent:cli({ "sink", "register", "-url", agent.address .. "/nowhere", "-index", "1", "hook" })
  local alloc, page = agent:wait_allocs("web", "running")[1], browser.open(agent)
  local node, server = "/ui/clients/" .. alloc.NodeID, "/ui/servers/" .. agent.name .. ".global"

  edit_variable(page, agent)
  edit_namespace(page, agent)
  local guest = grant_access(page, agent)
  for address, text in
    tables.sorted({
      ["/ui/clients"] = "1 ready",
      ["/ui/clients/pools"] = "default",
      ["/ui/clients/pools/default"] = agent.name,
      [node] = "Memory in use",
      [node .. "/allocations"] = alloc.ID:sub(1, 8),
      [node .. "/attributes"] = "kernel.name",
      ["/ui/topology"] = "1 alloc",
      ["/ui/topology?view=load"] = "Full",
      ["/ui/servers"] = "Every peer is healthy",
      [server] = "raft_vsn",
      [server .. "/monitor?level=trace"] = "request complete",
      ["/ui/variables/path/app"] = "app/db",
      ["/ui/storage"] = "uploads",
      [("/ui/storage/volumes/dynamic/%s@default"):format(volume.ID)] = volume.HostPath,
      ["/ui/csi/volumes"] = "No CSI volumes",
      ["/ui/storage/plugins"] = "No CSI plugins",
      ["/ui/scripts"] = "fussy",
      ["/ui/scripts/fussy"] = "validate_job failed",
      ["/ui/scripts/fussy/logs"] = "oops",
      ["/ui/scripts/fussy/versions"] = "live",
      ["/ui/sinks"] = "failing",
      ["/ui/sinks/hook"] = "in a row failed",
    })
  do
    page:follow(address)
    page:wait_text(text, "main")
  end

  page:follow(node .. "/meta")
  answer(page, "Add", { Name = "note", Value = MARKUP }, "Save")
  page:wait_text(MARKUP, "main")
  test.equal(page:eval("return document.querySelectorAll('#planted').length"), 0)

  page:follow(node)
  answer(page, "Drain", { Reason = "a new kernel" })
  page:wait_text("Its drain finished")
  page:wait_text("a new kernel")
  agent:wait_allocs("web", "complete")
  page:click("Mark eligible")
  page:wait_text("Reserved by 1 allocation")

  page:use_token(guest)
  page:visit(node)
  test.contains(page:refusal("Drain"), "lacks node:write")
end, 240)

return test.run()
