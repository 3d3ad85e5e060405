// The list of alerts. All of its state is in its link.

import { alertChart } from "./chart.js";
import { downloadCSV } from "./csv.js";
import { attrs, button, fill, h, href, link } from "./dom.js";
import { highest, histogram, select, tally } from "./filter.js";
import { bases, counted, dateTime, number, severities, titleOf } from "./format.js";
import { logs } from "./logs.js";
import { alertRow, copyLinkButton, empty, heading, lastList } from "./parts.js";

const pageSize = 50;

const choices = [
  ["severity", "Severity", [["", "Any severity"], ...severities.map((name, level) => [String(level + 1), name])]],
  ["basis", "Raised by", [["", "Any detector"], ...Object.entries(bases)]],
  ["show", "False alarms", [["", "Hide false alarms"], ["all", "Show false alarms"], ["false", "Only false alarms"]]],
  ["group", "Grouping", [["", "By signature and hosts"], ["kind", "By signature"], ["source", "By source"], ["destination", "By destination"], ["site", "By site"], ["none", "Not grouped"]]],
];

const chipNames = { class: "Class", sid: "SID", host: "Host", source: "Source", destination: "Destination", site: "Site", from: "From", to: "Until" };

// The latest alerts, one a line.
export function latestRows(table, rows, limit) {
  return highest(rows, (row) => table.time[row], limit).map((row) => alertRow(table.at(row)));
}

// The worst groups, and among equals the latest. A group's line shows one alert, and leads to all.
function groupRows(table, groups, by, query, limit) {
  return highest(groups.values, (value) => groups.rank[value], limit).map((value) => {
    const alert = table.at(groups.example[value]);
    const count = groups.counts[value];
    const { source, destination, kind } = alert;
    const narrowed = { group: { sid: kind.sid, source, destination }, kind: { sid: kind.sid } }[by] ?? { [by]: alert[by] };
    const title = by in narrowed ? [h("span.mono", alert[by] || `No ${by}`), h("span.faint", ` · ${titleOf(kind.signature)}`)] : undefined;
    return alertRow(alert, { count, title, address: count > 1 ? href(["alerts"], { ...query, ...narrowed, group: "none" }) : undefined });
  });
}

function results(query, limit, change, showMore) {
  const { state, table } = logs;
  const { rows, hidden } = select(table, query);
  const note = hidden > 0 && button(".plain", `${number(hidden)} marked false ${hidden === 1 ? "is" : "are"} hidden`, () => change({ show: "all" }));
  if (rows.length === 0) {
    return h("div.card", table.length === 0
      ? empty("No alerts", state.events === 0 ? "Nothing has been logged yet." : ["Nothing that was inspected raised one. The ", link("", href([]), "overview"), " says what was not inspected."])
      : empty("No alert fits", note, link("", href(["alerts"]), "Clear the filters")));
  }
  const by = ["kind", "source", "destination", "site", "none"].includes(query.group) ? query.group : "group";
  const groups = by !== "none" && tally(table, rows, by);
  const lines = groups ? groups.values.length : rows.length;
  const steps = histogram(table, rows, Math.max(state.first, Number(query.from) || 0), Math.min(state.last, Number(query.to || Infinity) - 1));
  return h(
    "div.card.flush",
    h("header", h("h2.total", counted(rows.length, "alert"), groups && h("span.faint", ` in ${counted(lines, "group")}`)), note),
    alertChart(steps, ".short", (from, to) => change({ from, to })),
    h("div.list", groups ? groupRows(table, groups, by, query, limit) : latestRows(table, rows, limit)),
    lines > limit && h("footer", button("", "Show more", showMore), h("span.note", `${number(limit)} of ${number(lines)}`)),
  );
}

export function alertsPage(initial) {
  let query = initial;
  let limit = pageSize;
  const chips = h("div.chips");
  const found = h("div.results");
  const showMore = () => {
    const next = limit;
    limit += 2 * pageSize;
    refresh();
    found.querySelectorAll(".row")[next]?.focus({ preventScroll: true });
  };
  const refresh = () => {
    fill(chips, Object.entries(chipNames).filter(([name]) => query[name]).map(([name, label]) => {
      const value = name === "from" || name === "to" ? dateTime(Number(query[name])) : query[name];
      return button(".chip", [h("span.faint", label), h("span", value), h("span", attrs({ "aria-label": "remove" }), "×")], () => change({ [name]: "" }));
    }));
    lastList.address = href(["alerts"], query);
    for (const menu of menus) menu.value = query[menu.name] ?? "";
    fill(found, results(query, limit, change, showMore));
  };
  // Typing replaces the history's entry, so that Back does not go letter by letter.
  const change = (changes) => {
    [query, limit] = [{ ...query, ...changes }, pageSize];
    history["q" in changes ? "replaceState" : "pushState"](null, "", href(["alerts"], query));
    refresh();
  };
  const menus = choices.map(([name, label, options]) =>
    h("select", attrs({ name, "aria-label": label, onchange: (event) => change({ [name]: event.target.value }) }),
      options.map(([value, text]) => h("option", attrs({ value }), text))));
  const box = h("input", attrs({
    type: "search", value: query.q ?? "", placeholder: "Search addresses, paths, payloads, hashes…", "aria-label": "Search", "aria-keyshortcuts": "/", spellcheck: "false",
    oninput: () => change({ q: box.value }),
  }));
  refresh();
  return {
    refresh,
    content: [
      heading("Alerts", "", copyLinkButton(), button("", "Export CSV", () => downloadCSV(logs.table, select(logs.table, query).rows))),
      h("div.filters", attrs({ role: "search" }), h("div.search", box, h("kbd", "/")), menus),
      chips,
      found,
    ],
  };
}
