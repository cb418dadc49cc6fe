import { useNamespace } from "../../lib/session.js";
import { h } from "../../lib/view.js";
import { Page } from "../../parts/layout.js";
import { Editor } from "./editor.js";

export default function Run() {
  const chosen = useNamespace();
  return h(
    Page,
    { title: "Run a job", crumbs: [{ label: "Jobs", href: "/ui/jobs" }] },
    h(Editor, { source: { text: "", variables: "" }, namespace: chosen === "*" ? "default" : chosen }),
  );
}
