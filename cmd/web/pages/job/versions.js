import { plural } from "../../lib/format.js";
import { jobPage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { navigate, url } from "../../lib/router.js";
import { h, useState } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { countChanges, Diff } from "../../parts/diff.js";
import { Card, loaded } from "../../parts/layout.js";
import { Tag, Time } from "../../parts/values.js";
import { change, toChange } from "./actions.js";

/** @param {{ job: any, version: any, diff: any }} props `diff` is against the version before */
function Version({ job, version, diff }) {
  const JobVersion = version.Version;
  const isCurrent = JobVersion === job.Version;
  const [isOpen, setOpen] = useState(isCurrent);
  const title = h(
    "span.row",
    `Version ${JobVersion}`,
    isCurrent && h(Tag, { tone: "busy" }, "current"),
    version.Stable && h(Tag, { tone: "good" }, "stable"),
    version.Stop && h(Tag, "stopped"),
    version.VersionTag && h(Tag, { title: version.VersionTag.Description }, version.VersionTag.Name),
  );
  const toggle = { "aria-expanded": isOpen, onclick: () => setOpen(!isOpen) };
  const actions = [
    h("span.muted", h(Time, { at: version.SubmitTime })),
    diff && h("button.small", toggle, plural(countChanges(diff), "change")),
    !isCurrent &&
      h(Action, {
        label: "Revert to this",
        class: "small",
        needs: toChange(job, "revert-job"),
        confirm: {
          title: `Revert ${job.Name} to version ${JobVersion}?`,
          body: "It is submitted as a new version, and takes the place of what runs now.",
          label: "Revert",
        },
        run: async () => {
          await change(job, "/revert", { JobID: job.ID, JobVersion, EnforcePriorVersion: job.Version });
          navigate(jobPage(job.ID, job.Namespace));
        },
      }),
  ];
  return h(Card, { title, actions }, isOpen && diff && h(Diff, { diff }));
}

/** @param {{ job: any }} props */
export default function Versions({ job }) {
  const query = useQuery(url`/v1/job/${job.ID}/versions`, { namespace: job.Namespace, diffs: true });
  return loaded(query, ({ Versions: versions, Diffs: diffs }) =>
    versions.map((version, at) => h(Version, { key: version.Version, job, version, diff: diffs?.[at] })),
  );
}
