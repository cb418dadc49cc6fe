// A stream of lines that can be searched: a task's log, a growing file or an agent's log.
import { load } from "../lib/assets.js";
import { number, plural } from "../lib/format.js";
import { pause, useWhileVisible } from "../lib/live.js";
import { coloured, frames, fromBase64, Lines } from "../lib/output.js";
import { useParam, withQuery } from "../lib/router.js";
import { h, useEffect, useMemo, useRef, useState } from "../lib/view.js";
import { Search } from "./controls.js";
import { Empty, Loading, Notice, Problem } from "./layout.js";

await Promise.all([load("styles/details.css"), load("styles/output.css")]);

/** @typedef {import("../lib/view.js").View} View */
/** @typedef {import("../lib/output.js").Line} Line */

/** The parameters that start a stream near the end of what there is. */
export const TAIL = { follow: true, origin: "end", offset: 2 ** 20 };

const LINES_AT_ONCE = 500;
const PAINT_MS = 150;
const RETRY_MS = 2000;
/** How near the end, in pixels, still counts as at it. */
const SLACK = 24;

/**
 * @param {string} path
 * @param {import("../lib/api.js").Params} params
 * @param {boolean} replays whether a new connection sends again what the last one did
 * @returns {{ lines?: Line[], isCut?: boolean, error?: any }}
 */
function useLines(path, params, replays) {
  const address = withQuery(path, params);
  const [state, setState] = useState({});
  const kept = useMemo(() => new Lines(), [address]);
  useWhileVisible(
    async (signal) => {
      while (!signal.aborted) {
        const buffer = replays ? new Lines() : kept;
        let [isDue, isFirst] = [false, true];
        const paint = () => {
          isDue = false;
          if (!signal.aborted) setState({ address, lines: buffer.all(), isCut: buffer.isCut });
        };
        try {
          for await (const frame of frames(path, params, signal)) {
            let bytes = fromBase64(frame.Data ?? "");
            if (isFirst && replays && (frame.Offset ?? 0) > bytes.length) {
              buffer.isCut = true;
              bytes = bytes.subarray(bytes.indexOf(10) + 1); // it starts within a line
            }
            buffer.add(bytes);
            if (!isDue && (isFirst || bytes.length > 0)) {
              isDue = true;
              setTimeout(paint, isFirst ? 0 : PAINT_MS);
            }
            isFirst = false;
          }
        } catch (error) {
          if (!signal.aborted)
            setState((held) => ({ ...(held.address === address && held), address, error }));
        }
        await pause(RETRY_MS, signal);
      }
    },
    [address],
  );
  return state.address === address ? state : {};
}

/**
 * @param {Line} line
 * @param {RegExp | undefined} pattern with one group
 */
function content(line, pattern) {
  if (pattern) return line.text.split(pattern).map((part, at) => (at % 2 ? h("mark", part) : part));
  if (line.raw === line.text) return line.text;
  return coloured(line.raw).map((run) => h("span", { class: run.class }, run.text));
}

/**
 * @param {object} props
 * @param {string} props.path of a route that streams frames
 * @param {import("../lib/api.js").Params} props.params
 * @param {boolean} [props.replays] the stream starts with what was written earlier
 * @param {View} [props.before] controls before the search box
 * @param {View} [props.after] controls at the end
 */
export function LogView({ path, params, replays = true, before, after }) {
  const address = withQuery(path, params);
  const live = useLines(path, params, replays);
  const [search] = useParam("search");
  const [wraps, setWraps] = useState(true);
  /** While the reader is away from the end, the lines stay as they were. */
  const [frozen, setFrozen] = useState();
  const [most, setMost] = useState(LINES_AT_ONCE);
  const box = useRef();
  const resume = () => {
    setFrozen(undefined);
    setMost(LINES_AT_ONCE);
  };
  useEffect(resume, [address, search]);
  useEffect(() => {
    if (!frozen && box.current) box.current.scrollTop = box.current.scrollHeight;
  });

  /** @type {Line[] | undefined} */
  const lines = frozen ?? live.lines;
  const pattern = search ? new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : undefined;
  const matching = lines?.filter((line) => !pattern || pattern.test(line.text)) ?? [];
  const onscroll = () => {
    const { scrollHeight, scrollTop, clientHeight } = box.current;
    if (scrollHeight - scrollTop - clientHeight > SLACK) setFrozen(lines);
    else resume();
  };
  const showEarlier = () => {
    setFrozen(lines);
    setMost(most + LINES_AT_ONCE);
  };

  function body() {
    if (!lines) return live.error ? h(Problem, { error: live.error }) : h(Loading);
    if (matching.length === 0) {
      return search
        ? h(
            Empty,
            { title: "No line matches" },
            `${plural(lines.length, "line")} searched. New ones are too.`,
          )
        : h(
            Empty,
            {
              title: replays ? "Nothing has been written yet" : "Nothing new since this page opened",
              icon: "file",
            },
            "Lines appear here as they come.",
          );
    }
    return h(
      "div.output.flush",
      { ref: box, onscroll, class: wraps && "wraps", tabindex: 0, role: "log", "aria-live": "off" },
      matching.length > most
        ? h(
            "button.small",
            { onclick: showEarlier },
            `Show earlier lines (${number(matching.length - most)})`,
          )
        : live.isCut && h("p.muted", "There is more before this, which is neither shown nor searched."),
      matching.slice(-most).map((line) => h("div", { key: line.number }, content(line, pattern))),
    );
  }

  return h(
    "section.card",
    h(
      "header.filters.toolbar",
      before,
      h(Search, { label: "Search the lines" }),
      h(
        "span.muted.count",
        { role: "status" },
        search && lines && plural(matching.length, "match", "matches"),
      ),
      h(
        "div.row",
        h("button", { "aria-pressed": wraps, onclick: () => setWraps(!wraps) }, "Wrap"),
        h("button", { "aria-pressed": !frozen, onclick: frozen ? resume : () => setFrozen(lines) }, "Follow"),
        after,
      ),
    ),
    lines &&
      live.error &&
      h(Notice, { tone: "warn" }, `The stream broke, and is tried again: ${live.error.message}`),
    body(),
  );
}

/** @param {{ target: import("../lib/api.js").Params }} props `target` has a node_id or a server_id */
export function AgentLog({ target }) {
  const [level, setLevel] = useParam("level", "info");
  const options = ["error", "warn", "info", "debug", "trace"].map((name) => h("option", name));
  const before = h(
    "select",
    { "aria-label": "Level", value: level, onchange: (event) => setLevel(event.target.value) },
    options,
  );
  return h(LogView, {
    path: "/v1/agent/monitor",
    params: { ...target, log_level: level },
    replays: false,
    before,
  });
}
