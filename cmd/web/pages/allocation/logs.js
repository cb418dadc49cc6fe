import { shortId, toDate } from "../../lib/format.js";
import { download } from "../../lib/output.js";
import { url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { Card, Empty } from "../../parts/layout.js";
import { LogView, TAIL } from "../../parts/log_view.js";
import { TaskChoice } from "./tasks.js";

/** @param {{ alloc: any, task: import("./tasks.js").Task }} props */
export default function Logs({ alloc, task }) {
  const [type, setType] = useParam("type", "stdout");
  const choice = h(TaskChoice, { alloc, task, tab: "logs" });
  if (!toDate(task.state.StartedAt)) {
    const why = task.state.Events?.at(-1)?.DisplayMessage ?? "Its node has not reported on it.";
    return h(
      Card,
      { title: "Logs", actions: choice },
      h(Empty, { title: `${task.name} has not started`, icon: "clock" }, why),
    );
  }
  const path = url`/v1/client/fs/logs/${alloc.ID}`;
  const params = { task: task.name, type };
  const types = ["stdout", "stderr"].map((name) =>
    h("button", { "aria-pressed": name === type, onclick: () => setType(name) }, name),
  );
  return h(LogView, {
    path,
    params: { ...params, ...TAIL },
    before: [choice, h("div.segments", { role: "group", "aria-label": "Stream" }, types)],
    after: h(Action, {
      label: "Download",
      run: () => download(path, { ...params, plain: true }, `${shortId(alloc.ID)}.${task.name}.${type}.log`),
    }),
  });
}
