import { remove } from "../../lib/api.js";
import { bytes, duration, number, plural } from "../../lib/format.js";
import { leaveAfter, useQuery } from "../../lib/live.js";
import { may } from "../../lib/rights.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { Card, Empty, Facts, loaded, Notice, Page, Stat } from "../../parts/layout.js";
import { Names } from "../../parts/pairs.js";
import { Source } from "../../parts/source.js";
import { Table } from "../../parts/table.js";
import { Status, Time } from "../../parts/values.js";
import { needs, scriptPage } from "./shared.js";

/** Lag grows with the clock, which no blocking query sees. */
const POLLING = { every: 2000 };

/** @param {any} sink */
const sinkPage = (sink) => url`/ui/sinks/${sink.Name}`;
/** @param {any} sink */
const status = ({ Progress }) =>
  h(Status, { value: Progress.Status, tone: Progress.Status === "ok" ? "good" : "bad" });
/** @param {any} progress */
const lagOf = ({ LagEvents, LagTime }) =>
  LagEvents ? `${plural(LagEvents, "event")}, ${duration(LagTime)}` : "none";

/** @param {{ name: string }} props */
function ScriptSource({ name }) {
  const script = useQuery(url`/v1/script/${name}`).data;
  return script && h(Card, { title: "Source" }, h(Source, { text: script.Source }));
}

/** @param {{ listed: any }} props as the list has it; the rest is for management alone */
function Sink({ listed }) {
  const { Name: name, Progress: progress } = listed;
  const sink = useQuery(may(needs) && url`/v1/event/sink/${name}`).data ?? listed;
  const actions = h(Action, {
    label: "Deregister",
    class: "danger",
    needs,
    confirm: {
      title: `Deregister the sink ${name}?`,
      body: "What it has not been given yet is never delivered.",
    },
    run: () => leaveAfter(() => remove(url`/v1/event/sink/${name}`), "/ui/sinks"),
    done: `${name} is deregistered.`,
  });
  const items = {
    Type: sink.Type,
    URL: sink.URL && h("span.mono", sink.URL),
    File: sink.File && h("span.mono", sink.File),
    Script: sink.Script && h("a", { href: scriptPage(sink.Script) }, sink.Script),
    Topics: h(Names, { names: sink.Topics, none: "all" }),
    Namespace: sink.Namespace === "*" ? "all" : sink.Namespace,
    Headers: sink.HeaderNames?.length > 0 && h(Names, { names: sink.HeaderNames }),
    Timeout: sink.Timeout > 0 && duration(sink.Timeout),
    Keeps: sink.MaxFiles > 0 && `${plural(sink.MaxFiles, "file")} of ${bytes(sink.MaxFileBytes)}`,
  };
  const isFailing = progress.Failures > 0;
  const heading = isFailing
    ? `${plural(progress.Failures, "try", "tries")} in a row failed, the last `
    : "It last failed ";
  /** @param {string} text */
  const note = (text) => h("span.muted", text);
  return h(
    Page,
    { title: name, crumbs: [{ label: "Sinks", href: "/ui/sinks" }], badges: status(listed), actions },
    progress.LastError &&
      h(
        Notice,
        { tone: isFailing ? "bad" : "idle" },
        h("strong", heading, h(Time, { at: progress.LastErrorTime })),
        h("div.mono", progress.LastError),
      ),
    h(
      "div.stats",
      h(
        Stat,
        { label: "Delivered", value: number(progress.Delivered) },
        note(`events, up to index ${number(progress.Index)}`),
      ),
      h(Stat, { label: "Waiting", value: number(progress.LagEvents) }, note("events, of any topic")),
      h(Stat, { label: "Lag", value: duration(progress.LagTime) }, note("the age of the oldest")),
      h(
        Stat,
        { label: "Gaps", value: number(progress.Gaps) },
        note(
          progress.LastGap
            ? `the last lost indexes ${progress.LastGap.From} to ${progress.LastGap.To}`
            : "no event was lost",
        ),
      ),
    ),
    h(Card, h(Facts, { items })),
    sink.Script && h(ScriptSource, { name: sink.Script }),
  );
}

const COLUMNS = [
  { title: "Name", cell: (sink) => h("a", { href: sinkPage(sink) }, sink.Name) },
  { title: "Type", class: "wide", cell: (sink) => sink.Type },
  { title: "Status", cell: status },
  { title: "Topics", class: "wide", cell: (sink) => h(Names, { names: sink.Topics, none: "all" }) },
  { title: "Delivered", class: "number wide", cell: (sink) => number(sink.Progress.Delivered) },
  { title: "Lag", cell: (sink) => lagOf(sink.Progress) },
  {
    title: "Error",
    class: "wrap wide",
    cell: ({ Progress }) => Progress.Failures > 0 && h("span.bad.toned", Progress.LastError),
  },
];

/** @param {{ name: string }} props */
export default function Sinks({ name }) {
  return loaded(useQuery("/v1/event/sinks", {}, POLLING), (/** @type {any[] | null} */ rows) => {
    const listed = rows?.find((sink) => sink.Name === name);
    if (name)
      return listed ? h(Sink, { listed }) : h(Empty, { title: `There is no sink “${name}”`, icon: "send" });
    const hint = [
      "A sink delivers events to a webhook, a file or a script. Add one with ",
      h("code", "drover sink register"),
      ".",
    ];
    const empty = h(Empty, { title: "No sinks", icon: "send" }, hint);
    return h(Page, { title: "Sinks" }, h(Card, h(Table, { rows, columns: COLUMNS, href: sinkPage, empty })));
  });
}
