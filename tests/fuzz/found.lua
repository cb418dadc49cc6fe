--- Inputs that once found a fault, by target. Every run tries them, and builds on them.
-- stylua: ignore
return {
  config = { "keyring " .. ('"a"'):rep(60) .. " {}", 'plugin "p" { config ' .. ("{ a "):rep(60) .. "{" .. ("}"):rep(62) },
  env_file = { "A=b" .. (" "):rep(200000) .. "c" },
  grpc = { "\0\0\0\4\0\0\0\0\0\0\0\15\1\5\0\0\0\1\0\11grpc-status\0015" },
  hcl_expression = { 'format("%9223372036854775807.1v", 5)' },
  json = { "any\nfalse" },
  msgpack = { "any\n\x92\xcb\x7f\xff\0\0\0\0\0\0\xca\xff\x80\0\0" },
  request = { "GET /v1/event/stream?topic=" .. ("a"):rep(200000) .. ":b:c" },
  template = {
    "{{sprig_randAlphaNum 9223372036854775807}}", "{{sockaddr .Empty}}", '{{sprig_toString .List ""}}', '{{toLower "\\xff"}}',
    "{{sprig_seq 9223372036854775807}}", "{{sprig_untilStep 0 -9223372036854775808 1}}", '{{sprig_dateModify "1h" 223372036854775807}}', "{{byTag .List}}", '{{mergeMap "a" .}}',
  },
}
