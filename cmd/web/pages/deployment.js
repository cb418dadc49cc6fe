import { shortId } from "../lib/format.js";
import { jobPage } from "../lib/links.js";
import { useQuery } from "../lib/live.js";
import { url } from "../lib/router.js";
import { h } from "../lib/view.js";
import { AllocationTable } from "../parts/allocation_table.js";
import { Copy } from "../parts/controls.js";
import { DeploymentCard } from "../parts/deployment.js";
import { loaded, Page } from "../parts/layout.js";

/** @param {{ id: string }} props */
export default function Deployment({ id }) {
  return loaded(useQuery(url`/v1/deployment/${id}`), (deployment) => {
    const { JobID: job, Namespace: namespace } = deployment;
    const crumbs = [
      { label: "Deployments", href: "/ui/deployments" },
      { label: job, href: jobPage(job, namespace) },
    ];
    return h(
      Page,
      { title: `Deployment ${shortId(id)}`, crumbs, badges: h(Copy, { text: id, label: "Copy its ID" }) },
      h(DeploymentCard, { deployment }),
      h(AllocationTable, { params: { namespace, job, deployment: id }, without: ["Job"] }),
    );
  });
}
