local async = require("async")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local replica = require("tests.lib.replica")
local test = require("tests.lib.test")

local function open(options)
  options = options or {}
  options.dir = options.dir or test.directory()
  return assert(replica.open(options))
end

local function watch(store, prefixes, after)
  local state = {}
  state.subscription = store.core:watch(prefixes, after, function()
    state.woken = true
  end)
  test.cleanup(function()
    state.subscription:close()
  end)
  return state
end

--- Kills a process that is writing to `dir`, and returns the last number that it acknowledged.
local function write_until_killed(dir, boot_id, lines)
  local command =
    { assert(fs.realpath("/proc/self/exe")), "lua", "tests/lib/replica_counter.lua", dir, boot_id }
  local child <close> = assert(process.spawn(command, { stdout = "pipe" }))
  local output = ""
  while select(2, output:gsub("\n", "")) < lines do
    output = output .. assert(child.stdout:read(), "the writer has ended")
  end
  test.fails("is in use by another agent", replica.open({ dir = dir }))
  child:signal("SIGKILL")
  child:wait()
  return tonumber((output .. child.stdout:read_all()):match("(%d+)\n%d*$"))
end

local function check_counted(store, acknowledged)
  local count = tonumber(store:get("\2count"))
  assert(count >= acknowledged, "an acknowledged write is lost")
  local view <close> = store.core:view()
  test.equal(#view:scan("\1"), count)
  for number = 1, count do
    test.equal(view:get("\1" .. number), tostring(number):rep(20))
  end
end

--- Changes a byte in every copy of `marker` in a file.
local function damage(path, marker)
  local content, count = assert(files.read(path)):gsub(marker, "X" .. marker:sub(2))
  assert(count > 0, "nothing to damage")
  assert(io.open(path, "wb")):write(content):close()
end

test.case("a write is read back, also after a clean stop", function()
  local dir = test.directory()
  local store <close> = open({ dir = dir })
  assert(store.core:status().ready and store.core:read_barrier())
  local outcome, reply, index = store:write([[txn:put("\1a", "one") return true, tostring(txn:index())]])
  test.equal({ outcome, tonumber(reply) }, { "ok", index })
  store:close()
  local again <close> = open({ dir = dir })
  local view <close> = again.core:view()
  test.equal({ view:get("\1a"), view:table_index(1), view:table_index(2) }, { "one", index, 0 })
end)

test.case("scans go either way from any key", function()
  local store <close> = open()
  store:write(
    [[for _, k in ipairs({ "\1z", "\2a", "\2b", "\2b\255", "\2d", "\3" }) do txn:put(k, "v") end return true]]
  )
  local view <close> = store.core:view()
  test.equal((view:scan("\2")), { "\2a", "\2b", "\2b\255", "\2d" })
  test.equal((view:scan("\2", "\2c")), { "\2d" })
  test.equal((view:scan("\2", "\2c", 2, true)), { "\2b\255", "\2b" })
  test.equal((view:scan("\2b", nil, nil, true)), { "\2b\255", "\2b" })
  test.equal((view:scan("\3", nil, nil, true)), { "\3" })
  test.equal((view:scan("\4")), {})
end)

test.case("a view does not see later writes", function()
  local store <close> = open()
  store:put("\1a", "old")
  local view <close> = store.core:view()
  store:put("\1a", "new")
  test.equal({ view:get("\1a"), store:get("\1a") }, { "old", "new" })
end)

test.case("a refusal, an error or a broken limit leaves nothing", function()
  local store <close> = open()
  local _, _, index = store:put("\1a", "kept")
  for ending, want in pairs({
    ['return false, "no"'] = { "refused", "no" },
    ['error("broken")'] = { "refused", "broken" },
    ['pcall(txn.put, txn, ("k"):rep(512), "") return true'] = { "failed", "over the limit of 511" },
    ['txn:put("\\1c", ("v"):rep(33 << 20))'] = { "failed", "limit of 32 MiB" },
  }) do
    local outcome, reply = store:write([[txn:delete("\1a") txn:put("\1b", "lost") ]] .. ending)
    test.equal(outcome, want[1])
    test.contains(reply, want[2])
  end
  test.equal({ store:get("\1a"), store:get("\1b"), store.core:status().last_index }, { "kept", nil, index })
end)

test.case("writes of one batch see each other in order, around refusals", function()
  local store <close> = open()
  local writers, results = {}, {}
  for i = 1, 3000 do
    writers[i] = function()
      results[i] = {
        store:write(
          ([[local n = (txn:get("\1n") or 0) + 1 txn:put("\1n", n) return %s, tostring(n)]]):format(i % 3 > 0)
        ),
      }
    end
  end
  local start = store.core:status().applied
  async.all(writers)
  for i, result in ipairs(results) do
    local kept = i - i // 3
    test.equal(
      result,
      i % 3 > 0 and { "ok", tostring(kept), start + kept } or { "refused", tostring(kept + 1), start + kept }
    )
  end
end)

test.case("a watch wakes for its own keys only, and misses nothing", function()
  local store <close> = open()
  local _, _, index = store:put("\1job\0web", "1")
  local key, folder = watch(store, { "\1job\0web" }, index), watch(store, { "\3", "\1job\0" }, index)
  local other, whole = watch(store, { "\2" }, index), watch(store, { "\1" }, index)
  store:put("\1job\0db", "1")
  store:write([[txn:put("\2a", "") return false]])
  test.equal({ key.woken, folder.woken, other.woken, whole.woken }, { nil, true, nil, true })
  store:write([[txn:delete("\1job\0web") return true]])
  local late = watch(store, { "\1job\0web" }, index)
  store:write("return true")
  test.equal({ key.woken, late.woken }, { true, true })
end)

test.case("kill -9 loses nothing acknowledged", function()
  local dir = test.directory()
  for round = 1, 5 do
    local acknowledged = write_until_killed(dir, "boot", round * 70)
    local store <close> = open({ dir = dir, boot_id = "boot" })
    check_counted(store, acknowledged)
  end
end)

test.case("after the machine stops, the state is rebuilt from the snapshot and the log", function()
  local dir = test.directory()
  local acknowledged = write_until_killed(dir, "before", 1000)
  damage(dir .. "/state.mdb", ("123"):rep(20))
  local store <close> = open({ dir = dir, boot_id = "after" })
  check_counted(store, acknowledged)
  assert(store.core:status().first_index > 1, "the log was never shortened")
end)

test.case("appends whose headers never reached the disk are made again from their copies", function()
  local dir, after = test.directory(), test.directory()
  local store <close> = open({ dir = dir, boot_id = "before" })
  -- LMDB's two headers are the first sectors of its first two pages.
  local page = assert(files.read(dir .. "/log.mdb")):find("\xde\xc0\xef\xbe", 512, true) - 17
  for lost = 1, 2 do
    local earlier = assert(files.read(dir .. "/log.mdb"))
    for number = 1, lost do
      test.equal(store:put("\1" .. lost .. number, "kept"), "ok")
    end
    local later = assert(files.read(dir .. "/log.mdb"))
    local headers = earlier:sub(1, 512) .. later:sub(513, page) .. earlier:sub(page + 1, page + 512)
    assert(fs.mkdir(after .. "/" .. lost))
    assert(fs.write(("%s/%d/log.mdb"):format(after, lost), headers .. later:sub(page + 513)))
  end
  store:close()
  for lost = 1, 2 do
    local restarted <close> = open({ dir = after .. "/" .. lost, boot_id = "after" })
    for number = 1, lost do
      test.equal(restarted:get("\1" .. lost .. number), "kept")
    end
  end
end)

test.case("a corrupt log entry is named, not applied", function()
  local dir = test.directory()
  local store <close> = open({ dir = dir })
  local _, _, index = store:put("\1a", "precious")
  store:put("\1b", "later")
  store:close()
  damage(dir .. "/log.mdb", "precious")
  assert(os.remove(dir .. "/state.mdb"))
  test.fails(("log.mdb is corrupt: entry %d fails its checksum"):format(index), replica.open({ dir = dir }))
end)

test.case("a corrupt snapshot is named, not applied", function()
  local dir = test.directory()
  local store <close> = open({ dir = dir, snapshot_bytes = 1000 })
  local _, _, index = store:put("\1a", "precious" .. ("."):rep(2000))
  test.wait_for("a snapshot", function()
    return store.core:status().snapshot_index == index
  end)
  store:close()
  damage(dir .. "/snapshot-" .. index, "precious")
  assert(os.remove(dir .. "/state.mdb"))
  test.fails(("snapshot-%d: corrupt: the block at byte"):format(index), replica.open({ dir = dir }))
end)

test.case("a directory that is another's, or has lost its log, is refused", function()
  local dir = test.directory()
  open({ dir = dir }):close()
  test.fails("belongs to server a, not to b", replica.open({ dir = dir, id = "b" }))
  assert(os.remove(dir .. "/log.mdb"))
  test.fails("log.mdb is missing or empty", replica.open({ dir = dir }))
end)

test.case("a state of a newer format is refused", function()
  local dir = test.directory()
  local store <close> = open({ dir = dir, format = 2 })
  test.equal((store:write("txn:raise_format(3) return true")), "failed")
  test.equal((store:write("txn:raise_format(2) return true")), "ok")
  store:close()
  test.fails("has format 2, from a newer drover", replica.open({ dir = dir }))
end)

return test.run()
