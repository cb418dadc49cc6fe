import { h } from "../../lib/view.js";
import { DeploymentTable } from "../../parts/deployment.js";
import { Card } from "../../parts/layout.js";

/** @param {{ job: any }} props */
export default function Deployments({ job }) {
  return h(Card, h(DeploymentTable, { params: { namespace: job.Namespace, job: job.ID } }));
}
