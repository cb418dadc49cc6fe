// What the agent that serves this page does on its own: each has its own audit log and name server.
import { useQuery } from "../lib/live.js";
import { h } from "../lib/view.js";
import { Facts, loaded } from "./layout.js";

export const ThisAgent = () =>
  loaded(useQuery("/v1/agent/self", {}, { every: 10000 }), ({ config, stats: { audit, dns } }) => {
    const items = {
      Name: config.NodeName,
      "Audit log": audit ? h("span", h("span.mono", audit.path), `, ${audit.delivery_guarantee}`) : "off",
      DNS: dns ? h("span", h("span.mono", `NAME.service.${dns.domain}`), ` on ${dns.addresses}`) : "off",
    };
    return h(Facts, { items });
  });
