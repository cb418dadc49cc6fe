local template = require("template")
local test = require("tests.lib.test")

local JOB = { ID = "web", Datacenters = { "*" }, Meta = {}, TaskGroups = { { Name = "g" } } }
setmetatable(JOB, { __name = "Job" })

local function render(source, data, options)
  local parsed, problem = template.parse(source, options or { functions = require("template.sprig.basic") })
  if not parsed then
    return nil, problem
  end
  return template.render(parsed, data or JOB)
end

-- stylua: ignore
local RESULTS = {
  { [[a {{- " b" -}} c {{/* no */}}d {{- /* x */ -}} e]], "a bc de" },
  { [[{{range $i, $d := .Datacenters}}{{$i}}={{$d}};{{end}}]], "0=*;" },
  { [[{{range $k, $v := .Meta}}{{$k}}={{$v}};{{else}}none{{end}}]], "none" },
  { [[{{range 5}}{{if eq . 1}}{{continue}}{{else if gt . 3}}{{break}}{{end}}{{.}}{{end}}]], "023" },
  { [[{{$x := 1}}{{if true}}{{$x = 2}}{{$y := 3}}{{end}}{{$x}}]], "2" },
  { [[{{$x := 1}}{{with $x := 5}}{{$x}}{{.}}{{end}}{{$x}}]], "551" },
  { [[{{with ""}}a{{else with "z"}}{{.}}{{end}}]], "z" },
  { [[{{define "n"}}<{{.}}{{$}}>{{end}}{{template "n" 3}}{{block "b" "q"}}{{.}}{{end}}]], "<33>q" },
  { [[{{and 1 0 (index .Datacenters 9)}} {{or 0 "" "x"}} {{not 0}} {{1 | and 2}} {{and true false}}]], "0 x true 1 false" },
  { [[{{printf "%5d|%-5s|%05.1f|%q|%x|%v|%t|%3v|%+d|%08b|%c|%.2s|%%" 42 "é" 2.55 "a\n" "hi" 1.5 true 7 3 5 233 "héllo"}}]], "   42|é    |002.5|\"a\\n\"|6869|1.5|true|  7|+3|00000101|é|hé|%" },
  { [[{{printf "%d %s" "a"}} {{printf "%s" 1 2}} {{printf "%v %q" .Datacenters .Datacenters}}]], "%!d(string=a) %!s(MISSING) %!s(int=1)%!(EXTRA int=2) [*] [\"*\"]" },
  { [[{{print 1 2 "a" 3}} {{println "a" 1}}{{len "héj"}} {{slice "abcdef" 1 3}} {{index "a" 0}}]], "1 2a3 a 1\n4 bc 97" },
  { [[{{0x1F}} {{0o17}} {{017}} {{0b11}} {{1_000}} {{1e3}} {{-1.5}} {{'a'}} {{1e21}} {{1e-5}} {{"\u00e9\x41\101"}} {{`r\n`}}]], "31 15 15 3 1000 1000 -1.5 97 1e+21 1e-05 éAA r\\n" },
  { [[{{html "<a href='x'>&\""}} {{js "a'<b"}} {{urlquery "a b&c"}}]], "&lt;a href=&#39;x&#39;&gt;&amp;&#34; a\\'\\u003Cb a+b%26c" },
  { [[{{eq 1 2 1}} {{ne "a" "b"}} {{lt 1 2}} {{le 2 2}} {{ge "a" "b"}} {{(index .TaskGroups 0).Name}}]], "true true true true false g" },
  { [[{{"a,b" | splitList "," | join "-" | upper | quote}} {{add 1 2 3}} {{div -7 2}} {{default "d" ""}} {{trunc 2 "abc"}} {{toJson .Datacenters}} {{trim " a "}} {{replace "." "%" "a.b"}}]], "\"A-B\" 6 -3 d ab [\"*\"] a a%b" },
}

-- stylua: ignore
local ERRORS = {
  { [[{{.ID}}|{{.Nope.X}}]], "template: :1:11: can't evaluate field Nope in type Job" },
  { [[{{eq 1 "a"}}]], "template: :1:3: error calling eq: incompatible types for comparison: int and string" },
  { [[{{nope}}]], "template: :1:3: function \"nope\" not defined" },
  { [[{{$z}}]], "template: :1:3: undefined variable \"$z\"" },
  { [[{{if 1}}]], "template: :1:3: this if has no {{end}}" },
  { [[{{end}}]], "template: :1:3: unexpected {{end}}" },
  { [[{{break}}]], "template: :1:3: {{break}} outside {{range}}" },
  { [[{{"a}}]], "template: :1:3: unterminated quoted string" },
  { [[{{1 2}}]], "template: :1:3: can't give an argument to what is not a function" },
  { [[{{]], "template: :1:3: unclosed action" },
  { [[{{}}]], "template: :1:3: missing value" },
  { [[{{template "zz"}}]], "template: :1:3: no such template \"zz\"" },
}

test.case("renders as Go does", function()
  for _, case in ipairs(RESULTS) do
    test.equal({ render(case[1]) }, { case[2] }, case[1])
  end
end)

test.case("names the cause and the place of an error", function()
  for _, case in ipairs(ERRORS) do
    test.fails(case[2], render(case[1]))
  end
  test.fails("template: page:3:4: ", render("a\nb\n {{nope}}", nil, { name = "page" }))
end)

test.case("walks maps in order, and can insist on their keys", function()
  test.equal(
    render("{{range $k, $v := .}}{{$k}}{{$v}}{{end}} {{.}} {{.c}}", { b = 2, a = 1 }),
    "a1b2 map[a:1 b:2] <no value>"
  )
  test.fails('no entry for key "c"', render("{{.c}}", { a = 1 }, { strict = true }))
end)

test.case("takes other delimiters", function()
  test.equal(render("{{ <% .ID -%> }}", nil, { left = "<%", right = "%>" }), "{{ web}}")
end)

test.case("refuses runaway nesting and recursion", function()
  test.fails("nested more than", render("{{" .. ("("):rep(10000) .. "1}}"))
  test.fails("call each other", render('{{define "a"}}{{template "a"}}{{end}}{{template "a"}}'))
end)

test.case("a short template cannot take much memory, or show an error of Lua's", function()
  local options = { functions = require("template.sprig") }
  local big, doubled =
    '{{$s := repeat 8000000 "a"}}', "{{$l := list 1}}{{range 60}}{{$l = list $l $l}}{{end}}"
  local cycle = '{{$a := dict}}{{$_ := set $a "b" (dict "a" $a)}}'
  for source, want in pairs({
    [big .. '{{replace "a" $s (repeat 1000 "a")}}'] = "over 16 MiB",
    [big .. "{{join $s (until 1000)}}"] = "over 16 MiB",
    [big .. "{{print" .. (" $s"):rep(1000) .. "}}"] = "over 16 MiB",
    [big .. '{{$l := list}}{{range 1000}}{{$l = append $l (repeat 8000000 "b")}}{{end}}'] = "values take over 128 MiB",
    [big .. "{{range 1000}}{{$s}}{{end}}"] = "output is over 64 MiB",
    ['{{indent 1000000 (repeat 100000 "\\n")}}'] = "over 16 MiB",
    ['{{printf "%1000000d" (until 10000)}}'] = "over 16 MiB",
    ["{{randAlpha 9223372036854775807}}"] = "over 16 MiB",
    ['{{dateModify "1h" 223372036854775807}}'] = "over a billion years away",
    ["{{seq 9223372036854775807}}"] = "over 16 MiB",
    [doubled .. "{{toJson $l}}"] = "over 16 MiB",
    [cycle .. "{{$a}}"] = "holds itself",
    [cycle .. "{{deepCopy $a}}"] = "holds itself",
    ['{{merge "a" (dict "k" 1)}}'] = "merge: wrong number, type or value of arguments; got (string, map)",
    ['{{lower "\\xff"}}'] = "lower: the text is not UTF-8",
  }) do
    test.fails(want, render(source, nil, options))
  end
end)

test.case("Sprig writes times in Go's layouts, and makes random text of a kind", function()
  local sprig = require("template.sprig")
  local layout = "Mon Jan _2 15:04:05.000 2006 Z07:00 3:4PM January 02/01/06"
  test.equal(
    sprig.dateInZone(layout, 1700000000, "UTC"),
    "Tue Nov 14 22:13:20.000 2023 Z 10:13PM November 14/11/23"
  )
  test.equal(sprig.dateInZone("15:04 -0700", 1700000000, "Asia/Kolkata"), "03:43 +0530")
  test.equal(sprig.unixEpoch(sprig.dateModify("-1h", 1700000000)), "1699996400")
  test.equal(sprig.randNumeric(300):match("^%d*$"):len(), 300)
end)

return test.run()
