--- Clones a repository with the machine's git. It runs in a worker, and raises its failures.
local crypto = require("core.crypto")
local fs = require("core.fs")
local process = require("process")
local source = require("client.artifacts.source")
local tables = require("util.tables")

---@param from artifacts.Source
---@param insecure boolean?
---@param into string
return function(from, insecure, into)
  local ref, depth, key = source.take(from, "ref"), source.take(from, "depth"), source.take(from, "sshkey")
  assert(not depth or depth:find("^%d+$"), "depth must be a number")
  assert(not (ref or ""):find("^%-"), 'ref cannot start with "-"')
  local home = assert(fs.cwd())
  local env = {
    HOME = home,
    TMPDIR = home,
    GIT_TERMINAL_PROMPT = "0",
    GIT_ALLOW_PROTOCOL = "http:https:ssh:git",
    GIT_SSL_NO_VERIFY = insecure and "1" or nil,
    GIT_SSL_CAINFO = os.getenv("SSL_CERT_FILE"),
  }
  if key then
    assert(fs.write("key", assert(crypto.from_base64(key), "sshkey is not base64"), tonumber("600", 8)))
    env.GIT_SSH_COMMAND = (os.getenv("GIT_SSH_COMMAND") or "ssh") .. ' -i "$HOME/key"'
  end
  local function git(words, ...)
    local result = assert(process.run(tables.extend(tables.extend({ "git" }, words), { ... }), { env = env }))
    assert(
      result.code == 0,
      "git failed: " .. result.stderr:gsub("://[^/%s]*@", "://"):gsub("%f[%s]%s+$", "")
    )
  end

  local address = ("%s://%s%s%s"):format(
    from.scheme,
    from.user and from.user .. "@" or "",
    from.host,
    from.path
  )
  local shallow = depth and tonumber(depth) > 0 and { "--depth", depth } or {}
  local branch = shallow[1] and ref and { "--branch", ref } or {}
  git(tables.extend(tables.extend({ "clone", "--quiet" }, shallow), branch), "--", address, into)
  if ref and not branch[1] then
    git({ "-C", into, "checkout", "--quiet", ref, "--" })
  end
  if fs.stat(into .. "/.gitmodules") then
    git({ "-C", into, "submodule", "--quiet", "update", "--init", "--recursive" }, table.unpack(shallow))
  end
end
