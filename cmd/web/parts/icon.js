import { h } from "../lib/view.js";

/** Strokes on a grid of 16. */
const PATHS = {
  overview: "M2.5 2.5h4.5v6h-4.5zM9.5 2.5h4v3.5h-4zM9.5 8.5h4v5h-4zM2.5 11h4.5v2.5h-4.5z",
  job: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3v-6.4zM2.7 5l5.3 3 5.3-3M8 8v6",
  allocation: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  deployment: "M8 10.5v-8M4.8 5.5l3.2-3.2 3.2 3.2M2.5 10v3.5h11v-3.5",
  evaluation: "M2 4l1.3 1.3 2.2-2.6M2 10.5l1.3 1.3 2.2-2.6M8 4.2h6M8 10.8h6",
  node: "M4 4h8v8h-8zM6.5 1.5v2.5M9.5 1.5v2.5M6.5 12v2.5M9.5 12v2.5M1.5 6.5h2.5M1.5 9.5h2.5M12 6.5h2.5M12 9.5h2.5",
  server: "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.5M5 11.25h.5",
  topology: "M6 2h4v3.5h-4zM1.8 10.5h4v3.5h-4zM10.2 10.5h4v3.5h-4zM8 5.5v2.5M3.8 10.5v-2.5h8.4v2.5",
  volume: "M3 4c0-2.6 10-2.6 10 0s-10 2.6-10 0v8c0 2.6 10 2.6 10 0v-8M3 8c0 2.6 10 2.6 10 0",
  key: "M2.2 11a2.8 2.8 0 1 0 5.6 0a2.8 2.8 0 1 0-5.6 0M7 9l6.5-6.5M11 5l2 2",
  lock: "M3.5 7h9v6.5h-9zM5.5 7v-2a2.5 2.5 0 0 1 5 0v2",
  shield: "M8 1.8l5 1.9v4c0 3-2 5.3-5 6.5-3-1.2-5-3.5-5-6.5v-4z",
  code: "M5 4.5l-3.5 3.5 3.5 3.5M11 4.5l3.5 3.5-3.5 3.5M9 3l-2 10",
  send: "M14 2l-4 12-2.7-5.3-5.3-2.7zM14 2l-6.7 6.7",
  terminal: "M2 3h12v10h-12zM4.5 6l2 2-2 2M8.5 10h3",
  file: "M3.5 2h5.5l3.5 3.5v8.5h-9zM9 2v3.5h3.5",
  folder: "M2 3.5h4l1.5 2h6.5v7.5h-12z",
  list: "M2.5 4h11M2.5 8h11M2.5 12h11",
  gauge: "M3.3 13a6 6 0 1 1 9.4 0M8 9.5l2.5-3",
  clock: "M2 8a6 6 0 1 0 12 0a6 6 0 1 0-12 0M8 4.5v3.5l2.3 1.5",
  search: "M2.5 7a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M10.3 10.3l3.4 3.4",
  user: "M5.3 5a2.7 2.7 0 1 0 5.4 0a2.7 2.7 0 1 0-5.4 0M2.8 14c.6-5 9.8-5 10.4 0",
  theme: "M2 8a6 6 0 1 0 12 0a6 6 0 1 0-12 0M8 2v12M8 5.5l2.8-2.6M8 9l4.8-4.4M8 12.5l5.8-5.3",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8v.5",
  check: "M3 8.5l3.3 3.3 6.7-7.6",
  close: "M4 4l8 8M12 4l-8 8",
  move: "M2.5 5h10M10 2.5l2.5 2.5-2.5 2.5M13.5 11h-10M6 8.5l-2.5 2.5 2.5 2.5",
  plus: "M8 3v10M3 8h10",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  external: "M9.5 2.5h4v4M13.5 2.5l-6 6M11.5 9.5v4h-9v-9h4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {{ name: IconName }} props */
export const Icon = ({ name }) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
