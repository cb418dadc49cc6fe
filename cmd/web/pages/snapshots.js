// The snapshots that the leader takes on a schedule.
import { bytes, duration, number, plural } from "../lib/format.js";
import { useQuery } from "../lib/live.js";
import { h } from "../lib/view.js";
import { Card, Empty, Facts, loaded, Notice, Page } from "../parts/layout.js";
import { Table } from "../parts/table.js";
import { Status, Time } from "../parts/values.js";

const COLUMNS = [
  { title: "Taken", cell: (saved) => h(Time, { at: saved.Time }) },
  { title: "Server", cell: (saved) => saved.Server },
  { title: "Index", class: "number wide", cell: (saved) => number(saved.Index) },
  { title: "Size", class: "number", cell: (saved) => bytes(saved.Size) },
  { title: "File", class: "wrap wide", cell: (saved) => h("span.mono", saved.Path) },
];

export default function Snapshots() {
  return loaded(useQuery("/v1/operator/snapshot/schedule"), (schedule) => {
    const { Enabled: isOn, Failures: failures } = schedule;
    const items = {
      Every: duration(schedule.Interval),
      Keeps: schedule.Retain ? plural(schedule.Retain, "snapshot") : "all",
      Server: schedule.Server,
      Directory: h("span.mono", schedule.Path),
      Next: h(Time, { at: schedule.NextAttempt }),
    };
    const hint = !isOn && ["A ", h("code", "snapshots"), " block in the servers' configuration starts them."];
    const empty = h(Empty, { title: "No snapshots", icon: "clock" }, hint);
    return h(
      Page,
      { title: "Snapshots", badges: h(Status, { value: !isOn ? "off" : failures ? "failed" : "healthy" }) },
      isOn &&
        failures > 0 &&
        h(
          Notice,
          { tone: "bad" },
          h(
            "strong",
            `${plural(failures, "try", "tries")} in a row failed, the last `,
            h(Time, { at: schedule.LastAttempt }),
          ),
          h("div.mono", schedule.LastError),
        ),
      isOn && h(Card, h(Facts, { items })),
      h(Card, h(Table, { rows: schedule.Snapshots, columns: COLUMNS, empty })),
    );
  });
}
