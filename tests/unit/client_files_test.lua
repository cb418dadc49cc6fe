local async = require("async")
local files = require("client.files")
local fs = require("core.fs")
local schema = require("schema")
local stream = require("client.files.stream")
local tables = require("util.tables")
local test = require("tests.lib.test")
local util_files = require("util.files")
require("schema.client_files")

local function tree(contents)
  local root = assert(fs.realpath(test.directory())) .. "/alloc-id"
  for path, content in pairs(contents) do
    assert(util_files.make_directories(util_files.directory_of(root .. "/" .. path)))
    assert(fs.write(root .. "/" .. path, content))
  end
  return root
end

local function append(path, text)
  local file <close> = assert(io.open(path, "a"))
  file:write(text)
end

local DEFAULTS = { Offset = 0, Origin = "", PlainText = true, Task = "t", LogType = "stdout" }

local function read(kind, root, request, pieces)
  pieces = pieces or {}
  local ok, problem = stream[kind](root, tables.merge(DEFAULTS, request), function(bytes)
    pieces[#pieces + 1] = bytes
    return true
  end)
  return ok and table.concat(pieces), problem
end

test.case("no path or link leads out of the directory, or to a secret", function()
  local root =
    tree({ ["t/local/a"] = "a", ["t/secrets/key"] = "k", ["t/private/key"] = "k", ["../outside"] = "o" })
  assert(fs.symlink("../../../outside", root .. "/t/local/up"))
  assert(fs.symlink(root .. "/../outside", root .. "/t/local/absolute"))
  assert(fs.symlink("../secrets", root .. "/t/local/hidden"))
  assert(fs.symlink(root .. "/t", root .. "/t/local/home"))
  assert(fs.symlink("a", root .. "/t/local/near"))
  for _, path in ipairs({ "../outside", "/../outside", "t/local/up", "t/local/absolute" }) do
    test.fails("escapes", read("file", root, { Path = path }))
    test.fails("escapes", files.stat(root, path))
  end
  for _, path in ipairs({
    "t/secrets/key",
    "/t//local/../secrets/key",
    "t/local/hidden/key",
    "t/private/key",
    "t/local/home/secrets/key",
  }) do
    test.fails("prohibited", read("file", root, { Path = path }))
  end
  test.fails("NUL", files.list(root, "t\0"))
  test.equal(read("file", root, { Path = "/t/local/near" }), "a")
  test.equal(read("file", root, { Path = "t/local/home/local/a" }), "a")
  test.equal(assert(files.list(root, "t/local"))[2].FileMode, "Lrwxrwxrwx")
end)

test.case("a named pipe is refused and not waited on", function()
  local root = tree({ ["t/a"] = "" })
  assert(require("process").run({ "mkfifo", root .. "/t/pipe" }).code == 0)
  test.fails("not a regular file", read("file", root, { Path = "t/pipe" }))
  test.equal(assert(files.stat(root, "t/pipe")).FileMode:sub(1, 1), "p")
end)

test.case("a part of a file is read from either end", function()
  local root = tree({ f = "0123456789", big = ("x"):rep(200000) })
  test.equal(read("file", root, { Path = "f", Offset = 2, Limit = 3 }), "234")
  test.equal(read("file", root, { Path = "f", Offset = 2, Origin = "end" }), "89")
  test.equal(read("file", root, { Path = "f", Offset = 99, Origin = "end" }), "0123456789")
  test.equal(read("file", root, { Path = "f", Offset = 99 }), "")
  test.equal(#read("file", root, { Path = "big" }), 200000)
end)

test.case("following a file tells of its truncation and ends at its deletion", function()
  local root, pieces = tree({ f = "one" }), {}
  local follower <close> =
    async.spawn(read, "file", root, { Path = "f", Follow = true, PlainText = false }, pieces)
  local function frames(count)
    return test.wait_for(count .. " frames", function()
      local found = tables.filter(pieces, function(piece)
        return piece ~= "{}"
      end)
      return found[count] and schema.type("StreamFrame"):from_json(found[count])
    end)
  end
  test.equal(frames(1).Data, "one")
  append(root .. "/f", "two")
  test.equal({ frames(2).Data, frames(2).Offset }, { "two", 6 })
  assert(fs.write(root .. "/f", ""))
  test.equal(frames(3).FileEvent, "file truncated")
  os.remove(root .. "/f")
  test.equal(frames(4).FileEvent, "file deleted")
  follower:join()
end)

test.case("a log is one stream across its files", function()
  local logs = "alloc/logs/t.stdout."
  local root =
    tree({ [logs .. 9] = "abc", [logs .. 10] = "def", [logs .. 11] = "g", [logs .. "1.stdout.0"] = "other" })
  test.equal(read("logs", root, {}), "abcdefg")
  test.equal(read("logs", root, { Offset = 4 }), "efg")
  test.equal(read("logs", root, { Offset = 5, Origin = "end" }), "cdefg")
  test.equal(read("logs", root, { Offset = 99, Origin = "end" }), "abcdefg")
  test.fails("not found", read("logs", root, { LogType = "stderr" }))

  local pieces = {}
  local follower <close> = async.spawn(read, "logs", root, { Follow = true, Origin = "end" }, pieces)
  test.wait_for("the newest file", function()
    return pieces[1]
  end)
  append(root .. "/" .. logs .. 11, "h")
  append(root .. "/" .. logs .. 12, "i")
  test.wait_for("the next file", function()
    return table.concat(pieces) == "ghi"
  end)
  assert(util_files.remove_tree(root))
  test.equal(follower:join(), "ghi")
end)

return test.run()
