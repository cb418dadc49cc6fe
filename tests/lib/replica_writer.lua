--- The writer of a replica under test. A request is the source of its handler, which gets `txn`.
return function()
  package.path = package.path .. ";./?.lua"
  assert(require("core.replica").current()):serve_writes(function(txn, source)
    return assert(load("local txn = ... " .. source))(txn)
  end)
end
