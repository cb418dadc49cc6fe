// A command inside a task, on a terminal. Only this page fetches xterm.js.
import { openSocket } from "../../lib/api.js";
import { load } from "../../lib/assets.js";
import { sentence } from "../../lib/format.js";
import { fromBase64, toBase64 } from "../../lib/output.js";
import { refusal } from "../../lib/rights.js";
import { url } from "../../lib/router.js";
import { remembered, useStore } from "../../lib/store.js";
import { h, useEffect, useRef, useState } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { Empty, Notice } from "../../parts/layout.js";
import { Status } from "../../parts/values.js";
import { isRunning, TaskChoice } from "./tasks.js";
import { cellSize, listen, setOption, Terminal } from "./xterm.js";

await Promise.all([load("xterm/xterm.css"), load("styles/output.css")]);

const KEEP_ALIVE_MS = 10000;
/** A long paste is sent in pieces, since a message has a limit. */
const PIECE = /.{1,16384}/gsu;
const SCROLLBAR_PIXELS = 16;
const THEME = { background: "#0d1016", foreground: "#dfe3ec", cursor: "#93a3ff", selection: "#93a3ff55" };

const readsAloud = remembered("localStorage", "screen-reader");

/**
 * Splits at spaces that are not quoted.
 * @param {string} text
 */
const wordsOf = (text) =>
  (text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));

/**
 * @param {any} terminal
 * @param {HTMLElement} box
 */
function fit(terminal, box) {
  const { width, height } = cellSize(terminal);
  if (!(width > 0 && height > 0 && box.clientHeight > 0)) return;
  terminal.resize(
    Math.floor((box.clientWidth - SCROLLBAR_PIXELS) / width),
    Math.floor(box.clientHeight / height),
  );
}

/**
 * Joins a terminal to a socket.
 * @param {any} terminal
 * @param {WebSocket} socket
 * @param {(state: { isOpen?: boolean, code?: number, problem?: string }) => void} report
 * @returns {() => void} what hangs up
 */
function connect(terminal, socket, report) {
  /** @param {object} message */
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
  const sendSize = () => send({ tty_size: { width: terminal.cols, height: terminal.rows } });
  const decoder = new TextDecoder();
  const timer = setInterval(() => send({}), KEEP_ALIVE_MS);
  /** @type {number | undefined} */
  let code;
  listen(terminal, "Resize", sendSize);
  listen(terminal, "Data", (/** @type {string} */ text) => {
    for (const piece of text.match(PIECE) ?? []) send({ stdin: { data: toBase64(piece) } });
  });
  socket.onopen = () => {
    sendSize();
    report({ isOpen: true });
  };
  socket.onmessage = (event) => {
    const { stdout, stderr, exited, result } = JSON.parse(event.data);
    const data = stdout?.data ?? stderr?.data;
    if (data) terminal.write(decoder.decode(fromBase64(data), { stream: true }));
    if (exited) code = result?.exit_code ?? 0;
  };
  socket.onclose = (event) => {
    clearInterval(timer);
    report(code === undefined ? { problem: event.reason || "the connection was lost" } : { code });
  };
  return () => {
    clearInterval(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
  };
}

/** @param {{ id: string, task: string, command: string[], report: (state: object) => void }} props */
function Screen({ id, task, command, report }) {
  const box = useRef();
  const held = useRef();
  const screenReaderMode = Boolean(useStore(readsAloud));
  useEffect(() => {
    const { fontFamily } = getComputedStyle(box.current);
    const terminal = new Terminal({
      fontFamily,
      fontSize: 13,
      lineHeight: 1.2,
      scrollback: 5000,
      theme: THEME,
    });
    held.current = terminal;
    terminal.open(box.current);
    // Tab completes, so Shift+Tab is the keyboard's way out.
    terminal.attachCustomKeyEventHandler(
      (/** @type {KeyboardEvent} */ event) => !(event.shiftKey && event.key === "Tab"),
    );
    fit(terminal, box.current);
    terminal.focus();
    const observer = new ResizeObserver(() => fit(terminal, box.current));
    observer.observe(box.current);
    const socket = openSocket(url`/v1/client/allocation/${id}/exec`, {
      task,
      tty: true,
      command: JSON.stringify(command),
    });
    const hangUp = connect(terminal, socket, report);
    return () => {
      observer.disconnect();
      hangUp();
      terminal.dispose();
    };
  }, []);
  useEffect(() => setOption(held.current, "screenReaderMode", screenReaderMode), [screenReaderMode]);
  return h("div.screen.flush", h("div.mono", { ref: box }));
}

/** @param {{ alloc: any, task: import("./tasks.js").Task }} props */
function Session({ alloc, task }) {
  const [text, setText] = useState("/bin/sh");
  const [run, setRun] = useState();
  const [state, report] = useState({});
  const isAloud = Boolean(useStore(readsAloud));
  const isLive = run && state.code === undefined && !state.problem;
  const unavailable =
    // A command in a task that is not isolated is a command on its node.
    (task.spec.Driver === "raw_exec" && refusal({ namespace: "alloc-node-exec", in: alloc.Namespace })) ||
    (!isRunning(alloc, task) && `${task.name} is not running.`) ||
    (!text.trim() && "Give a command.");
  const start = () => {
    report({});
    setRun({ key: Date.now(), command: wordsOf(text) });
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" || unavailable) return;
    event.preventDefault();
    start();
  };
  const oninput = (/** @type {any} */ event) => setText(event.target.value);
  return h(
    "section.card",
    h(
      "header.filters.toolbar",
      h(TaskChoice, { alloc, task, tab: "terminal" }),
      h("input.mono", {
        "aria-label": "Command",
        value: text,
        disabled: Boolean(isLive),
        spellcheck: "false",
        oninput,
        onkeydown,
      }),
      isLive
        ? h("button", { onclick: () => setRun(undefined) }, "Disconnect")
        : h(Action, { label: "Connect", class: "primary", unavailable, run: start }),
      h(
        "span.count",
        { role: "status" },
        isLive &&
          h(Status, {
            value: state.isOpen ? "connected" : "connecting",
            tone: state.isOpen ? "good" : "busy",
          }),
        state.code !== undefined &&
          h(Status, { value: `exited with ${state.code}`, tone: state.code ? "bad" : "idle" }),
      ),
      isLive && h("span.muted.wide", h("kbd", "Shift Tab"), " leaves the terminal"),
      h(
        "button",
        { "aria-pressed": isAloud, onclick: () => readsAloud.set(isAloud ? "" : "on") },
        "Screen reader",
      ),
    ),
    state.problem && h(Notice, { tone: "bad" }, sentence(state.problem)),
    run
      ? h(Screen, { ...run, id: alloc.ID, task: task.name, report })
      : h(
          Empty,
          { title: `Run a command in ${task.name}`, icon: "terminal" },
          unavailable || "It ends when you leave this page.",
        ),
  );
}

/** @param {{ alloc: any, task: import("./tasks.js").Task }} props */
export default function TerminalTab({ alloc, task }) {
  return h(Session, { key: task.name, alloc, task });
}
