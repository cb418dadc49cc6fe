import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { AllocationTable } from "../parts/allocation_table.js";
import { Page } from "../parts/layout.js";

export default function Allocations() {
  return h(Page, { title: "Allocations" }, h(AllocationTable, { params: { namespace: useNamespace() } }));
}
