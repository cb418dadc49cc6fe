// What the pages about scripts and sinks share.
import { plural } from "../../lib/format.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Status, Tag } from "../../parts/values.js";

export const needs = { management: true };

/** @param {string} name */
export const scriptPage = (name) => url`/ui/scripts/${name}`;

/** @param {any} script */
export const scriptStatus = (script) =>
  h(
    "div.row",
    h(
      Status,
      script.Failures ? { value: plural(script.Failures, "failure"), tone: "bad" } : { value: "healthy" },
    ),
    script.WarnOnly &&
      h(Tag, { tone: "warn", title: "It says what it would do, and nothing takes effect." }, "warn only"),
  );
