return {
  ["keeps other namespaces off"] = function(t)
    local job, node = t:job("web.nomad.hcl"), { Meta = { dedicated = "payments" } }
    t:equal(t:run("filter_node", node, { job = job }).errors, { "dedicated to payments" })
    t:equal(t:run("filter_node", {}, { job = job }).errors, {})
    job.Namespace = "payments"
    t:equal(t:run("filter_node", node, { job = job }).errors, {})
  end,
}
