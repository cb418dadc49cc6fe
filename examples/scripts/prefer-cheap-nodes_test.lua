return {
  ["goes from 1 for a free node to -1 at the ceiling"] = function(t)
    local options = { job = t:job("web.nomad.hcl"), config = { ceiling = 2 } }
    for price, score in pairs({ ["0"] = 1, ["0.5"] = 0.5, ["7"] = -1, unknown = 0 }) do
      t:equal(t:run("score_node", { Meta = { price = price } }, options).score, score)
    end
  end,
}
