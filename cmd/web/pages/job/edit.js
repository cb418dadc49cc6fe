import { h } from "../../lib/view.js";
import { loaded } from "../../parts/layout.js";
import { useSource } from "./definition.js";
import { Editor } from "./editor.js";

/** @param {{ job: any }} props */
export default function Edit({ job }) {
  return loaded(useSource(job), (source) => h(Editor, { source, namespace: job.Namespace, editing: job.ID }));
}
