// The sensor's blind spots.

import { h } from "./dom.js";
import { bytes, counted, dateTime, number, percent } from "./format.js";
import { card, grid } from "./parts.js";

function spot(name, amount, figure, text) {
  return h(`div.spot${amount > 0 ? ".blind" : ""}`, h("span.label", name), h("strong", amount > 0 ? figure : "None"), h("span.note", text));
}

function oddityTable(oddities) {
  return grid(["Count", "What", "Name"], oddities.map((o) => [h("span.figure", number(o.count)), o.meaning, h("code.faint", o.name)]));
}

function spots({ totals, oddities, worst_drops: worst, worst_drops_at: worstAt }) {
  const total = (name) => totals[name] ?? 0;
  const sum = (pattern) => oddities.filter((o) => pattern.test(o.name)).reduce((n, o) => n + o.count, 0);
  const [seen, dropped] = [total("packets.seen"), total("packets.dropped")];
  const payload = Object.keys(totals).filter((name) => name.startsWith("payload_bytes.")).reduce((n, name) => n + totals[name], 0);
  const encrypted = total("tls_bytes.encrypted") + total("payload_bytes.ssh");
  const shed = sum(/^shed\.|^flow\.shed$/);
  const truncated = sum(/^file\.(gap|cut_short|decode_failed|decompression_limit)$|^http\.(head_too_large|head_incomplete|request_body_too_large)$/);
  const drops = spot("Dropped packets", dropped, percent(dropped / (seen + dropped)),
    worst > 0 ? `${number(dropped)} in all; ${percent(worst)} at worst, ${dateTime(worstAt)}` : `${dropped > 0 ? `${number(dropped)} ` : ""}of ${counted(seen + dropped, "packet")}`);
  // Another sensor's stats say nothing of the rest.
  if (!("tls_bytes.encrypted" in totals)) return drops;
  return [
    drops,
    spot("Shed work", shed, number(shed), shed > 0 ? "checks and packets skipped to keep up" : "nothing was skipped to keep up"),
    payload > 0 && spot("Encrypted", encrypted, percent(Math.min(1, encrypted / payload)), `${encrypted > 0 ? `${bytes(encrypted)} ` : ""}of ${bytes(payload)} of payload`),
    spot("Truncated", truncated, number(truncated), truncated > 0 ? "files and requests seen only in part" : "no file or request was cut short"),
  ];
}

export function coverageCard(state) {
  const { coverage } = state;
  const { totals } = coverage;
  const lost = [
    ...coverage.oddities.filter((o) => !o.inspected),
    { name: "one_sided", count: totals["flows.one_sided"], meaning: "flows of which only one direction was seen" },
    { name: "midstream", count: totals["flows.midstream"], meaning: "flows that began before the capture did" },
    { name: "", count: state.unreadable, meaning: "lines of the logs that are not events, and are not shown" },
    { name: "", count: state.forgotten, meaning: "older events that were too many to keep in view" },
  ].filter((o) => o.count > 0);
  const odd = coverage.oddities.filter((o) => o.inspected);
  const unknown = totals["payload_bytes.other"] ?? 0;
  return card(
    "Blind spots",
    h("span.note", "What the sensor could not inspect"),
    coverage.known ? h("div.spots", spots(coverage)) : h("p.note", "Not known yet: these logs hold no counters from health.json or stats."),
    unknown > 0 && h("p.note", `${bytes(unknown)} of payload was of no known protocol.`),
    lost.length > 0 && oddityTable(lost),
    odd.length > 0 && h("details", h("summary", `Odd, but inspected (${odd.length})`), oddityTable(odd)),
  );
}
