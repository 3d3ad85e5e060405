// The first page: how many alerts, when, of what and between whom.

import { alertChart, legend, severityKeys } from "./chart.js";
import { coverageCard } from "./coverage.js";
import { h, href, link } from "./dom.js";
import { highest, histogram, select, tally } from "./filter.js";
import { classOf, counted, number, period } from "./format.js";
import { logs } from "./logs.js";
import { card, empty, heading } from "./parts.js";

const topCount = 7;

function tile(address, label, figure, note) {
  return link(".tile", address, h("span.label", label), h("strong", number(figure)), h("span.note", note));
}

function ranking(title, entries) {
  const lines = entries.map(({ address, name, count }) => {
    const bar = h("i");
    bar.style.width = `${(100 * count) / entries[0].count}%`;
    return link(".rank", address, h("span", name), h("span.figure", number(count)), h("span.track", bar));
  });
  return card(title, undefined, h("div.ranking", lines));
}

function classesOf(table, byKind) {
  const classes = new Map();
  for (const kind of byKind.values) {
    const name = classOf(table.kinds[kind]);
    classes.set(name, { name, address: href(["alerts"], { class: name }), count: (classes.get(name)?.count ?? 0) + byKind.counts[kind] });
  }
  return highest([...classes.values()], (entry) => entry.count, topCount);
}

function busiest(table, { values, counts }) {
  return highest(values, (word) => counts[word], topCount + 1).filter((word) => word !== 0).slice(0, topCount).map((word) => ({
    name: h("span.mono", table.words[word]), address: href(["hosts", table.words[word]]), count: counts[word],
  }));
}

export function overviewPage() {
  const { state, table } = logs;
  if (state.events === 0 && !state.coverage.known) {
    return empty("Waiting for events", ["Nothing has been logged in ", h("code", state.title), " yet."], "This page fills by itself once weir replay, live, inline or enrich writes there.");
  }
  const { rows, hidden } = select(table, {});
  const [byKind, bySource, byDestination] = ["kind", "source", "destination"].map((name) => tally(table, rows, name));
  const high = byKind.values.reduce((n, kind) => n + (table.levels[kind] === 0 ? byKind.counts[kind] : 0), 0);
  const silenced = (name) => state.coverage.totals[`alerts_suppressed.${name}`] ?? 0;
  const unwritten = silenced("repeats") + silenced("thresholds");
  const showPeriod = (from, to) => location.assign(href(["alerts"], { from, to }));
  return [
    heading("Overview", [counted(state.events, "event"), state.first > 0 && `, ${period(state.first, state.last)}`]),
    h(
      "div.tiles",
      tile(href(["alerts"]), "Alerts", rows.length, unwritten > 0 ? `and ${counted(unwritten, "repeat")} not logged` : `of ${counted(byKind.values.length, "signature")}`),
      tile(href(["alerts"], { severity: 1 }), "High severity", high, high > 0 ? "look at these first" : "nothing urgent"),
      tile(href(["hosts"]), "Sources", bySource.values.length, `against ${counted(byDestination.values.filter((word) => word !== 0).length, "destination")}`),
      tile(href(["suppressions"]), "False alarms", hidden + silenced("false_alarms"), silenced("false_alarms") > 0 ? `${number(silenced("false_alarms"))} of them kept out of the log` : "marked by analysts"),
    ),
    rows.length === 0
      ? h("div.card", empty("No alerts", hidden > 0 ? "All that were logged are marked as false alarms." : "Nothing that was inspected raised one.", "The blind spots below say what was not inspected."))
      : [
          card("Alerts over time", legend(severityKeys), alertChart(histogram(table, rows, state.first, state.last), ".tall", showPeriod)),
          h("div.thirds", ranking("By class", classesOf(table, byKind)), ranking("By source", busiest(table, bySource)), ranking("By destination", busiest(table, byDestination))),
        ],
    coverageCard(state),
  ];
}
