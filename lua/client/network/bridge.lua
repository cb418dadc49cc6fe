--- The network of `mode = "bridge"`. Its names are Nomad's, since operators' firewall rules use them.
local cni = require("client.network.cni")
local tables = require("util.tables")

local bridge = {}

local ADMIN_CHAIN = "NOMAD-ADMIN"

---@param client table the `client` block
---@return string name
---@return { subnet: string, everywhere: string, tool: string }[] families
local function layout(client)
  local subnet = client.BridgeNetworkSubnet ~= "" and client.BridgeNetworkSubnet or "172.26.64.0/20"
  local families = { { subnet = subnet, everywhere = "0.0.0.0/0", tool = "iptables" } }
  if client.BridgeNetworkSubnetIPv6 ~= "" then
    families[2] = { subnet = client.BridgeNetworkSubnetIPv6, everywhere = "::/0", tool = "ip6tables" }
  end
  return client.BridgeNetworkName ~= "" and client.BridgeNetworkName or "nomad", families
end

---@param client table
---@param last table? one more plugin
---@return table network a CNI configuration list
function bridge.network(client, last)
  local name, families = layout(client)
  local ipam = { type = "host-local", ranges = {}, routes = {}, dataDir = "/var/run/cni" }
  for position, family in ipairs(families) do
    ipam.ranges[position], ipam.routes[position] = { { subnet = family.subnet } }, { dst = family.everywhere }
  end
  local switch =
    { type = "bridge", bridge = name, ipam = ipam, hairpinMode = client.BridgeNetworkHairpinMode }
  return {
    cniVersion = "0.4.0",
    name = "nomad",
    plugins = {
      tables.merge(switch, { ipMasq = true, isGateway = true, forceAddress = true }),
      { type = "firewall", backend = "iptables", iptablesAdminChainName = ADMIN_CHAIN },
      { type = "portmap", capabilities = { portMappings = true }, snat = true },
      last,
    },
  }
end

---@param tool string
---@param words string[]
---@param input string?
---@return string? output
---@return string?
local function firewall(tool, words, input)
  local result, problem = cni.run({ cni.system_program(tool) or tool, "-w", table.unpack(words) }, nil, input)
  if result and result.code == 0 then
    return result.stdout
  end
  return nil, ("%s failed: %s"):format(tool, result and result.stderr or problem)
end

--- Lets traffic be forwarded to the bridge. All allocations share this rule, so it stays.
---@param client table
---@return string? problem
function bridge.admit_traffic(client)
  local name, families = layout(client)
  for _, family in ipairs(families) do
    local rule = { ADMIN_CHAIN, "-o", name, "-d", family.subnet, "-j", "ACCEPT" }
    if not firewall(family.tool, { "-C", table.unpack(rule) }) then
      firewall(family.tool, { "-N", ADMIN_CHAIN })
      local _, problem = firewall(family.tool, { "-A", table.unpack(rule) })
      if problem then
        return problem
      end
    end
  end
end

--- Removes an allocation's masquerading, which the plugins leave if its interface has gone first.
---@param id string
function bridge.sweep(id)
  for _, tool in ipairs({ "iptables", "ip6tables" }) do
    local rules = firewall(tool, { "-t", "nat", "-S", "POSTROUTING" }) or ""
    for rule, chain in rules:gmatch("%-A (POSTROUTING [^\n]* %-j (CNI%-%x+))\n") do
      if rule:find(id, 1, true) then
        local script = ("*nat\n-D %s\n-F %s\n-X %s\nCOMMIT\n"):format(rule, chain, chain)
        firewall(tool .. "-restore", { "--noflush" }, script)
      end
    end
  end
end

return bridge
