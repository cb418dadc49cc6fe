local async = require("async")
local file = require("core.file")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local function shell(script, options)
  return assert(process.run({ "sh", "-c", script }, options))
end

test.case("run collects both outputs and the exit code", function()
  test.equal(
    shell("echo out; echo err >&2; exit 3"),
    { code = 3, signal = 0, stdout = "out\n", stderr = "err\n" }
  )
  test.equal(shell("echo a; echo b >&2", { stderr = "stdout" }).stdout, "a\nb\n")
end)

test.case("input and output larger than a pipe do not deadlock", function()
  local text = ("0123456789"):rep(100000)
  local result = shell("tee /dev/stderr", { stdin = text })
  assert(result.stdout == text and result.stderr == text)
end)

test.case("the environment and directory can be set", function()
  local directory = fs.realpath(test.directory())
  test.equal(
    shell("echo $A ${HOME-unset}; pwd", { env = { A = "é b", HOME = false }, cwd = directory }).stdout,
    "é b unset\n" .. directory .. "\n"
  )
  test.equal(process.run({ "env" }, { clear_env = true, env = { ONLY = "1" } }).stdout, "ONLY=1\n")
end)

test.case("a child gets three descriptors and no ignored or blocked signal", function()
  local _ <close> = assert(io.open("/dev/null"))
  test.equal(shell("ls /proc/$$/fd").stdout, "0\n1\n2\n")
  local status = process.run({ "cat", "/proc/self/status" }).stdout
  for _, mask in ipairs({ "SigBlk", "SigIgn" }) do
    test.equal(tonumber(status:match(mask .. ":%s*(%x+)"), 16) & 0x7fffffff, 0, mask)
  end
end)

test.case("output is appended to a file", function()
  local path = test.directory() .. "/log"
  for _ = 1, 2 do
    shell("echo line", { stdout = { file = path } })
  end
  test.equal(files.read(path), "line\nline\n")
end)

test.case("a signal ends a child, and any number of tasks can wait for it", function()
  local child = assert(process.spawn({ "sleep", "600" }))
  local other = async.spawn(child.wait, child)
  assert(child:alive() and child:signal("SIGTERM"))
  test.equal({ child:wait() }, { 143, 15 })
  test.equal({ other:join() }, { 143, 15 })
  assert(not child:alive() and not child:signal("SIGTERM"))
end)

test.case("leaving the block kills a child", function()
  local child = assert(process.spawn({ "sleep", "600" }))
  do
    local _ <close> = child
  end
  test.equal(child:wait(), 137)
end)

for kind, open in
  tables.sorted({
    pipe = file.pipe,
    process = function()
      return assert(require("core.exec").spawn({ args = { "true" } }))
    end,
  })
do
  test.case(
    ("the number of a %s that is closed under a cancelled task is free at once"):format(kind),
    function()
      local source, _ <close> = open()
      local number, waiting = source:fd(), async.spawn(process.readable, source)
      async.pause()
      waiting:cancel()
      source:close()
      local opened = {}
      repeat
        opened[#opened + 1] = assert(file.notifier())
      until opened[#opened]:fd() == number
      assert(require("core.loop").ready(opened[#opened], "read", error)):close()
    end
  )
end

test.case("what cannot be run is named", function()
  test.fails("/no/such: no such file", process.spawn({ "/no/such" }))
  test.fails("/no/log", process.spawn({ "true" }, { stdout = { file = "/no/log" } }))
  test.raises("NUL", process.spawn, { "echo", "a\0b" })
end)

return test.run()
