local source = require("client.artifacts.source")
local test = require("tests.lib.test")

local function describe(text, options)
  local parsed = assert(source.parse(text, options))
  local address = ("%s://%s%s"):format(parsed.scheme, parsed.host, parsed.path)
  return table.concat({ parsed.kind, address, parsed.subdirectory or "-", parsed.query }, " ")
end

test.case("short forms are completed", function()
  for text, expected in pairs({
    ["github.com/a/b/c/d?ref=v1"] = "git https://github.com/a/b.git c/d ref=v1",
    ["github.com/a/b.git//c"] = "git https://github.com/a/b.git c ",
    ["git::git@example.com:a/b"] = "git ssh://example.com/a/b - ",
    ["b.s3-eu-west-1.amazonaws.com/k"] = "s3 https://b.s3-eu-west-1.amazonaws.com/k - ",
    ["www.googleapis.com/storage/v1/b/k"] = "gcs https://www.googleapis.com/storage/v1/b/k - ",
    ["https://b.s3.amazonaws.com/a b"] = "http https://b.s3.amazonaws.com/a%20b - ",
  }) do
    test.equal(describe(text), expected)
  end
end)

test.case("options join the query, and those that are taken leave the rest as it was", function()
  local parsed =
    assert(source.parse("https://example.com/f?z=%2f&checksum=x&a", { archive = "zip", b = "&" }))
  test.equal({ source.take(parsed, "checksum"), source.take(parsed, "archive") }, { "x", "zip" })
  test.equal(parsed.query, "z=%2f&a&b=%26")
end)

test.case("what cannot be fetched is refused, and secrets are not shown", function()
  test.fails('scheme "hg"', source.parse("hg::https://example.com/r"))
  test.fails('scheme "file"', source.parse("git::file:///srv/r"))
  test.fails("not a URL", source.parse("/srv/file"))
  test.fails("not a URL", source.parse("http://example.com/\r\nX: y"))
  test.equal(source.redact("https://ann:sesame@example.com/f?key=k"), "https://example.com/f")
end)

return test.run()
