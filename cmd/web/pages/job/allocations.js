import { h } from "../../lib/view.js";
import { AllocationTable } from "../../parts/allocation_table.js";

/** @param {{ job: any }} props */
export default function Allocations({ job }) {
  return h(AllocationTable, { params: { namespace: job.Namespace, job: job.ID }, without: ["Job"] });
}
