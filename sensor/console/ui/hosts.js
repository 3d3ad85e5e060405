// The list of hosts, and a host's page.

import { latestRows } from "./alerts.js";
import { backend } from "./backend.js";
import { comparisonChart, legend, stackedChart } from "./chart.js";
import { attrs, fill, h, href, link, listOf } from "./dom.js";
import { highest, select, tally } from "./filter.js";
import { bytes, counted, duration, measureFormat, measureName, number, timeOf } from "./format.js";
import { logs } from "./logs.js";
import { card, copyLinkButton, empty, grid, heading, hostLink } from "./parts.js";

const hostsListed = 100;

function statusBadge(status) {
  const [tone, text] = new Map([["anomalous", [".high", "Unusual now"]], ["normal", [".good", "Normal now"]], ["learning", [".low", "Learning"]]]).get(status) ?? [];
  return text && h(`span.badge${tone}`, text);
}

export async function hostsPage() {
  const { table } = logs;
  const statuses = new Map(Object.entries(await backend.statuses()));
  const { rows } = select(table, {});
  const [from, to] = ["source", "destination"].map((name) => tally(table, rows, name));
  const words = [...from.values, ...to.values.filter((word) => from.counts[word] === 0)].filter((word) => word !== 0);
  const quiet = new Set(statuses.keys());
  if (quiet.size > 0) for (const word of words) quiet.delete(table.words[word]);
  const hosts = [...words, ...quiet];
  if (hosts.length === 0) return [heading("Hosts"), h("div.card", empty("No hosts to show", "A host is listed once it is in an alert, or its behaviour is watched."))];

  // A host is the number of its word, or its address if it is in no alert.
  const addressOf = (host) => (typeof host === "string" ? host : table.words[host]);
  const weightOf = (host) => (from.counts[host] ?? 0) + (to.counts[host] ?? 0) + (statuses.get(addressOf(host)) === "anomalous" ? 2 * rows.length + 1 : 0);
  const alertsOf = (host, role, count) => (count > 0 ? link(".figure", href(["alerts"], { [role]: addressOf(host) }), number(count)) : h("span.faint", "0"));
  const line = (host) => [
    hostLink(addressOf(host)), statusBadge(statuses.get(addressOf(host))) || h("span.faint", "Not watched"),
    alertsOf(host, "source", from.counts[host]), alertsOf(host, "destination", to.counts[host]),
  ];
  const list = h("div.card");
  const show = (text) => {
    const fitting = text ? hosts.filter((host) => addressOf(host).includes(text)) : hosts;
    fill(
      list,
      fitting.length === 0
        ? empty("No such host is in an alert or watched", hostLink(text, "Look for its flows"))
        : grid(["Host", "Behaviour", "Alerts from it", "Alerts to it"], highest(fitting, weightOf, hostsListed).map(line)),
      fitting.length > hostsListed && h("p.note", `The first ${hostsListed} of ${number(fitting.length)}. Search for the others.`),
    );
  };
  show("");
  const box = h("input", attrs({ type: "search", placeholder: "Search by address", "aria-label": "Search", oninput: () => show(box.value.trim().toLowerCase()) }));
  return [heading("Hosts", `${counted(hosts.length, "host")}: those in alerts, and those whose behaviour is watched`), h("div.filters", h("div.search", box, h("kbd", "/"))), list];
}

const usageKeys = [{ label: "Observed", tone: "accent" }, { label: "Expected", tone: "faint" }];

const maxPoints = 96;

// Shares the windows out among equal steps. A host has no line for a window in which it was silent.
function stepsOf(usage) {
  const { detector, seconds } = usage.at(-1);
  const timed = usage.filter((line) => line.detector === detector).map((line) => [timeOf(line.timestamp) / 1000, line]);
  const first = Math.min(...timed.map(([time]) => time));
  const length = Math.max(...timed.map(([time]) => time)) - first;
  const step = (seconds || 1) * Math.max(1, Math.ceil(length / (seconds || 1) / maxPoints));
  const windows = Array.from({ length: Math.floor(length / step) + 1 }, () => []);
  for (const [time, line] of timed) windows[Math.floor((time - first) / step)].push(line);
  return { step, windows, times: windows.map((_, i) => first + i * step) };
}

function usageCard(usage) {
  const { step, windows, times } = stepsOf(usage);
  const figure = (title, keys, picks, format) => {
    // The peak, since a mean would hide a burst.
    const peaks = (pick) => windows.map((lines) => lines.map(pick).filter(Number.isFinite)).map((values) => (values.length > 0 ? Math.max(...values) : null));
    const series = keys.map((key, i) => ({ ...key, values: peaks(picks[i]) }));
    return series[0].values.some((value) => value > 0) && h("figure", h("figcaption", title), comparisonChart(title, times, series, format));
  };
  const latest = usage.at(-1);
  const scoreKeys = [{ label: "Score", tone: "medium" }, { label: "Threshold", tone: "faint" }];
  return card(
    "Usage against what was expected",
    legend(usageKeys),
    h("p.note", `Counted in windows of ${duration(latest.seconds)}.`, step > latest.seconds && ` A point is the highest window in ${duration(step)}.`, latest.status === "learning" && " weir is still learning this host, so it expects nothing yet."),
    h(
      "div.figures-grid",
      figure("Score against its threshold", scoreKeys, [(line) => line.score, (line) => line.threshold], (value) => Number(Number(value).toFixed(2))),
      Object.keys(latest.observed ?? {}).map((name) => figure(measureName(name), usageKeys, [(line) => line.observed?.[name], (line) => line.expected?.[name]], measureFormat(name))),
    ),
  );
}

function trafficCard({ flows, start, step, sent, received }) {
  const stacks = [{ label: "Sent", tone: "accent", values: sent }, { label: "Received", tone: "low", values: received }];
  const sum = (values) => bytes(values.reduce((a, b) => a + b));
  return card(
    "Traffic",
    legend(stacks),
    h("p.note", `${sum(sent)} sent and ${sum(received)} received in ${counted(flows, "flow")}, each shown where it ended.`),
    stackedChart("Traffic over time", start, step, stacks, bytes),
  );
}

export async function hostPage(address) {
  const host = await backend.host(address);
  const { rows } = select(logs.table, { host: address });
  const usage = listOf(host?.usage);
  const unwatched = host
    ? "Nothing is expected of this host: only those on the home network are watched, from their first full window on."
    : "To stay quick to open, this report leaves out the usage of this host. weir console has that of all.";
  return [
    link(".back", href(["hosts"]), "← Hosts"),
    heading(address, [statusBadge(usage.at(-1)?.status), h("span", counted(rows.length, "alert"))], copyLinkButton()),
    rows.length > 0 && h("div.card.flush", h("header", h("h2", "Latest alerts"), link("", href(["alerts"], { host: address }), `All ${number(rows.length)}`)), h("div.list", latestRows(logs.table, rows, 5))),
    usage.length > 0 ? usageCard(usage) : card("Usage against what was expected", undefined, h("p.note", unwatched)),
    host?.flows > 0 && trafficCard(host),
  ];
}
