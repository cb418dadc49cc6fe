// An allocation's directory. Tasks write these files, so each is text, a picture of pixels or a download.
import { request } from "../../lib/api.js";
import { bytes } from "../../lib/format.js";
import { allocPage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { download } from "../../lib/output.js";
import { url, useParam } from "../../lib/router.js";
import { h, useEffect, useState } from "../../lib/view.js";
import { Action, Search } from "../../parts/controls.js";
import { Icon } from "../../parts/icon.js";
import { Card, Empty, loaded, Notice } from "../../parts/layout.js";
import { LogView, TAIL } from "../../parts/log_view.js";
import { Table } from "../../parts/table.js";
import { Code, Time } from "../../parts/values.js";

/** @typedef {{ id: string, path: string[] }} Spot */

const POLLING = { every: 3000 };
const [MOST_TEXT, MOST_IMAGE] = [2 ** 19, 2 ** 24];

/** SVG is not among them, since it can hold a script. It is shown as the text that it is. */
const IMAGES = new Map(
  Object.entries({
    png: "png",
    jpg: "jpeg",
    jpeg: "jpeg",
    gif: "gif",
    webp: "webp",
    avif: "avif",
    bmp: "bmp",
  }),
);

/** @param {Spot} spot */
const filePage = ({ id, path }) => `${allocPage(id)}/fs${path.map((name) => url`/${name}`).join("")}`;

/** @type {(verb: string, spot: Spot) => [string, { path: string }]} */
const route = (verb, { id, path }) => [url`/v1/client/fs/${verb}/${id}`, { path: `/${path.join("/")}` }];

/** @param {Spot} spot */
const Trail = ({ id, path }) =>
  h(
    "nav.trail.mono",
    { "aria-label": "Path" },
    ["allocation", ...path].map((name, depth) =>
      depth < path.length
        ? [h("a", { href: filePage({ id, path: path.slice(0, depth) }) }, name), " / "]
        : name,
    ),
  );

/** @param {{ spot: Spot }} props */
function Directory({ spot }) {
  const query = useQuery(...route("ls", spot), POLLING);
  const [search] = useParam("search");
  /** @param {any} file */
  const href = (file) => filePage({ ...spot, path: [...spot.path, file.Name] });
  const columns = [
    {
      title: "Name",
      cell: (file) =>
        h("a.file", { href: href(file) }, h(Icon, { name: file.IsDir ? "folder" : "file" }), file.Name),
    },
    { title: "Size", class: "number", cell: (file) => !file.IsDir && bytes(file.Size) },
    { title: "Mode", class: "wide", cell: (file) => h("span.mono.muted", file.FileMode) },
    { title: "Changed", class: "number", cell: (file) => h(Time, { at: file.ModTime }) },
  ];
  const empty = h(Empty, { title: search ? "No name matches" : "This directory is empty", icon: "folder" });
  return h(
    Card,
    { title: h(Trail, spot), actions: h(Search, { label: "Search by name" }) },
    loaded(query, (/** @type {any[] | null} */ files) => {
      const rows = (files ?? [])
        .filter((file) => file.Name.toLowerCase().includes(search.toLowerCase()))
        .sort((a, b) => b.IsDir - a.IsDir);
      return h(Table, { rows, columns, href, empty, perPage: 100 });
    }),
  );
}

/**
 * @param {{ spot: Spot, file: any, image?: string }} props `image` is its kind of picture, if it is one
 */
function Content({ spot, file, image }) {
  const [query, setQuery] = useState({});
  const limit = Math.min(file.Size, image ? MOST_IMAGE : MOST_TEXT);
  useEffect(() => {
    const controller = new AbortController();
    const [path, params] = route("readat", spot);
    let address = "";
    request("GET", path, { params: { ...params, offset: 0, limit }, signal: controller.signal })
      .then((response) => response.blob())
      .then(async (blob) => {
        if (image) address = URL.createObjectURL(new Blob([blob], { type: `image/${image}` }));
        setQuery({ data: address || (await blob.text()) });
      })
      .catch((error) => controller.signal.aborted || setQuery({ error }));
    return () => {
      controller.abort();
      URL.revokeObjectURL(address);
    };
  }, [file.ModTime, limit]);
  return [
    file.Size > limit &&
      h(Notice, `These are the first ${bytes(limit)}. Follow it for its end, or download it.`),
    loaded(query, (data) =>
      image ? h("img.preview", { src: data, alt: file.Name }) : h(Code, { text: data }),
    ),
  ];
}

/** @param {{ spot: Spot, file: any }} props */
function File({ spot, file }) {
  const [follows, setFollows] = useParam("follow");
  const image = file.Size <= MOST_IMAGE ? IMAGES.get(file.Name.split(".").at(-1).toLowerCase()) : undefined;
  const isText = !image && (file.Size === 0 || /^text\/|json/.test(file.ContentType));
  const save = h(Action, { label: "Download", run: () => download(...route("cat", spot), file.Name) });
  if (follows && isText) {
    const [path, params] = route("stream", spot);
    return h(LogView, { path, params: { ...params, ...TAIL }, before: h("h2", h(Trail, spot)), after: save });
  }
  const actions = [
    h("span.muted", bytes(file.Size), " · ", h(Time, { at: file.ModTime })),
    isText && h("button", { onclick: () => setFollows("true") }, "Follow"),
    save,
  ];
  const hasContent = file.Size > 0 && (image || isText);
  const title = file.Size > 0 ? "This is not text" : "This file is empty";
  return h(
    Card,
    { title: h(Trail, spot), actions },
    hasContent
      ? h(Content, { spot, file, image })
      : h(Empty, { title, icon: "file" }, file.Size > 0 && "Download it to look inside."),
  );
}

/** @param {{ alloc: any, path: string[] }} props */
export default function Files({ alloc, path }) {
  const spot = { id: alloc.ID, path };
  const [stat, params] = route("stat", spot);
  const query = useQuery(alloc.TaskStates && stat, params, POLLING);
  if (!alloc.TaskStates) {
    return h(
      Card,
      h(Empty, { title: "It has no files yet", icon: "folder" }, "Its node has not reported on it."),
    );
  }
  if (!query.data)
    return h(
      Card,
      { title: h(Trail, spot) },
      loaded(query, () => null),
    );
  return h(query.data.IsDir ? Directory : File, { key: params.path, spot, file: query.data });
}
