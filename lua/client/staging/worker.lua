--- The main module of the processes that `client.staging` starts. Its order is JSON on standard input.
--- It prints "done", or else what went wrong.
local exec = require("core.exec")
local json = require("json")
local native = require("core.worker")
local sys = require("core.sys")

local NOBODY = 65534

--- What it takes to resolve names, verify certificates, and run git and ssh.
local SYSTEM = {
  rx = "/bin /lib /lib32 /lib64 /usr",
  r = "/etc /etc/resolv.conf /run/systemd/resolve /dev/urandom",
  rw = "/dev/null",
}

--- Leaves the process in the staging directory, and able to change nothing else.
---@param order table
local function confine(order)
  local allowed = {}
  for modes, paths in pairs(SYSTEM) do
    for path in paths:gmatch("%S+") do
      allowed[path] = modes
    end
  end
  for _, name in ipairs({ "SSL_CERT_FILE", "DROVER_LUA_DIR" }) do
    allowed[os.getenv(name) or ""] = "r"
  end
  for _, entry in ipairs(order.extra_paths or {}) do
    local modes, path = entry:match("^[fd]:([rwcx]*):(/.*)$")
    assert(path, ("filesystem_isolation_extra_paths: %q is not like d:rx:/opt/bin"):format(entry))
    allowed[path] = (allowed[path] or "") .. modes
  end
  local user = exec.user("nobody") or { uid = NOBODY, gid = NOBODY }
  assert(native.confine(order.stage, user.uid, user.gid, not order.anywhere and allowed or nil))
end

return function()
  local order = assert(json.decode(io.read("a")))
  local ok, problem = pcall(require(order.module).run, order, function()
    confine(order)
  end)
  io.write(ok and "done" or (tostring(problem):gsub("^[^%s:]+%.lua:%d+: ", "")))
  io.flush()
  -- Nothing that it has started may go on changing the files.
  native.kill_group(sys.pid())
end
