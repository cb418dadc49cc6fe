// A value over the time that the page has been open.
import { load } from "../lib/assets.js";
import { duration, percent } from "../lib/format.js";
import { h, useMemo, useRef } from "../lib/view.js";

await load("styles/details.css");

/** How often to ask for a sample, as options of `useQuery`. */
export const SAMPLING = { every: 1500 };

const [WIDTH, HEIGHT] = [600, 100];
const LONGEST_SECONDS = 300;

/**
 * @param {object} props
 * @param {string} props.label
 * @param {number} [props.value] the latest sample
 * @param {number} [props.at] when it was taken, in nanoseconds
 * @param {number} props.limit what is reserved, or what there is
 * @param {(value: number) => string} props.format
 * @param {import("./values.js").Tone} [props.tone]
 */
export function Chart({ label, value, at, limit, format, tone = "busy" }) {
  const history = useRef([]);
  useMemo(() => {
    if (!at || value === undefined) return;
    const time = at / 1e9;
    history.current = [
      ...history.current.filter((old) => old.time > time - LONGEST_SECONDS),
      { time, value },
    ];
  }, [at]);
  /** @type {{ time: number, value: number }[]} */
  const samples = history.current;
  const peak = Math.max(0, ...samples.map((sample) => sample.value));
  const start = samples[0]?.time ?? 0;
  const seconds = (samples.at(-1)?.time ?? 0) - start;
  /** @param {number} time */
  const x = (time) => (seconds > 0 ? (WIDTH * (time - start)) / seconds : WIDTH);
  /** @param {number} amount */
  const y = (amount) => HEIGHT * (1 - amount / (1.08 * Math.max(limit, peak, 1)));
  const points = samples.map((sample) => `${x(sample.time)},${y(sample.value)}`);
  const line = points.length > 0 && `0,${y(samples[0].value)} ${points.join(" ")}`;
  const text = value === undefined ? "No measurement yet" : `${format(value)} of ${format(limit)}`;
  return h(
    "figure.chart",
    { class: (value ?? 0) > 0.95 * limit ? "warn" : tone },
    h(
      "figcaption.meter-text",
      h("strong", label),
      h("span.muted", text),
      value !== undefined && h("span", percent(value, limit)),
    ),
    h(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${label}: ${text}`,
      },
      h("line", { x1: 0, x2: WIDTH, y1: y(limit), y2: y(limit) }),
      line && h("polygon", { points: `0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}` }),
      line && h("polyline", { points: line }),
    ),
    h(
      "small.muted.row.spread",
      h("span", seconds >= 1 ? `${duration(seconds * 1e9)} ago` : "Now"),
      h("span", `Peak ${format(peak)}`),
    ),
  );
}
