import { put, remove } from "../../lib/api.js";
import { duration, megabytes } from "../../lib/format.js";
import { leaveAfter, useQuery } from "../../lib/live.js";
import { url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Choice, Copy, Search } from "../../parts/controls.js";
import { Card, Empty, Facts, Guard, loaded, Notice, Page } from "../../parts/layout.js";
import { Names, Pairs } from "../../parts/pairs.js";
import { Source } from "../../parts/source.js";
import { Table } from "../../parts/table.js";
import { Status, Tag, Time } from "../../parts/values.js";
import { needs, scriptPage, scriptStatus } from "./shared.js";

/** @param {{ script: any }} props */
function Overview({ script }) {
  const failure = script.Failures > 0 && script.LastFailure;
  const items = {
    Version: `v${script.Version}`,
    Applied: h(Time, { at: script.SubmitTime }),
    Hooks: h(Names, { names: script.Hooks }),
    Namespaces: h(Names, { names: script.Namespaces, none: "all" }),
    Topics: script.Topics?.length > 0 && h(Names, { names: script.Topics }),
    Every: script.Every > 0 && duration(script.Every),
    "May call": script.Grants?.length > 0 && h(Names, { names: script.Grants }),
    "When it fails": script.FailOpen && "the job is accepted",
    "Time limit": script.TimeLimit > 0 && duration(script.TimeLimit),
    "Memory limit": script.MemoryMB > 0 && megabytes(script.MemoryMB),
  };
  const marked = failure ? Number(/^[^\s:]+:(\d+):/.exec(failure.Text)?.[1]) : undefined;
  return [
    failure &&
      h(
        Notice,
        { tone: "bad" },
        h("strong", `${failure.Hook} failed `, h(Time, { at: failure.Time })),
        h("div.mono", failure.Text),
      ),
    h(Card, h(Facts, { items })),
    Object.keys(script.Config ?? {}).length > 0 &&
      h(Card, { title: "Settings" }, h(Pairs, { map: script.Config })),
    h(
      Card,
      { title: "Source", actions: h(Copy, { text: script.Source }) },
      h(Source, { text: script.Source, marked }),
    ),
  ];
}

const LOG_COLUMNS = [
  { title: "When", cell: (line) => h(Time, { at: line.Time }) },
  { title: "Hook", class: "wide", cell: (line) => [line.Hook, " ", h("span.muted", `v${line.Version}`)] },
  {
    title: "Text",
    class: "wrap pair-value",
    cell: (line) => [
      line.Failure && [h(Status, { value: line.Failure, tone: "bad" }), " "],
      h("span.mono.lines", line.Text),
    ],
  },
];

/** @param {{ script: any }} props */
function Log({ script }) {
  const [[search], [only]] = [useParam("search"), useParam("only")];
  /** @param {any} line */
  const isWanted = (line) =>
    (!only || line.Failure) && line.Text.toLowerCase().includes(search.toLowerCase());
  const empty = h(Empty, {
    title: search || only ? "No line matches" : "It has logged nothing",
    icon: "file",
  });
  return h(
    "section.card",
    h(
      "header.filters",
      h(Search, { label: "Search the lines" }),
      h(Choice, { label: "Lines", param: "only", options: ["failures"] }),
    ),
    loaded(useQuery(url`/v1/script/${script.Name}/logs`), (lines) =>
      h(Table, { rows: (lines ?? []).filter(isWanted).reverse(), columns: LOG_COLUMNS, empty, perPage: 50 }),
    ),
  );
}

/** @param {{ script: any }} props */
function Versions({ script }) {
  /** @param {any} version */
  const rollBack = ({ Version }) =>
    h(Action, {
      label: "Roll back",
      class: "small",
      needs,
      confirm: {
        title: `Roll ${script.Name} back to v${Version}?`,
        body: "Its source and settings go live at once, as a new version.",
      },
      run: () => put(url`/v1/script/${script.Name}/rollback`, { Version }),
      done: `v${Version} is live again.`,
    });
  return loaded(useQuery(url`/v1/script/${script.Name}/versions`), (/** @type {any[]} */ versions) =>
    versions.map((version) => {
      const isLive = version.Version === script.Version;
      const title = h("div.row", `v${version.Version}`, isLive && h(Tag, { tone: "good" }, "live"));
      const actions = [h("span.muted", h(Time, { at: version.SubmitTime })), !isLive && rollBack(version)];
      return h(
        Card,
        { key: version.Version, title, actions },
        Object.keys(version.Config ?? {}).length > 0 && h(Pairs, { map: version.Config }),
        h("details", h("summary", "Source"), h(Source, { text: version.Source })),
      );
    }),
  );
}

const TABS = [
  { path: "", label: "Overview", component: Overview },
  { path: "logs", label: "Log", component: Log, needs },
  { path: "versions", label: "Versions", component: Versions },
];

/** @param {{ name: string, tab: string }} props */
export default function Script({ name, tab }) {
  const chosen = TABS.find(({ path }) => path === tab) ?? TABS[0];
  const actions = h(Action, {
    label: "Delete",
    class: "danger",
    needs,
    confirm: {
      title: `Delete the script ${name}?`,
      body: "Its rules stop applying at once. Its versions and its log go with it.",
    },
    run: () => leaveAfter(() => remove(url`/v1/script/${name}`), "/ui/scripts"),
    done: `${name} is deleted.`,
  });
  const tabs = TABS.map((each) => ({
    label: each.label,
    href: scriptPage(name) + (each.path && `/${each.path}`),
    current: each === chosen,
  }));
  return loaded(useQuery(url`/v1/script/${name}`), (script) =>
    h(
      Page,
      {
        title: name,
        crumbs: [{ label: "Scripts", href: "/ui/scripts" }],
        badges: scriptStatus(script),
        summary: script.Summary,
        actions,
        tabs,
      },
      h(Guard, { needs: chosen.needs }, h(chosen.component, { script })),
    ),
  );
}
