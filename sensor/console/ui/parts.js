// The pieces that several pages are made of.

import { levelTones } from "./chart.js";
import { attrs, button, fill, h, href, link } from "./dom.js";
import { dateTime, levelOf, measureName, number, severities, titleOf } from "./format.js";

export function heading(title, subtitle, ...actions) {
  return h("div.heading", h("div", h("h1", title), subtitle && h("p.subtitle", subtitle)), h("div.actions", actions));
}

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), aside), content);
}

export function empty(title, ...lines) {
  return h("div.empty", h("h2", title), lines.filter(Boolean).map((line) => h("p", line)));
}

export function sentence(message) {
  return message.charAt(0).toUpperCase() + message.slice(1) + (/[.?]$/.test(message) ? "" : ".");
}

// A list of [name, value], less those without a value.
export function facts(pairs) {
  return h("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]));
}

export function grid(heads, rows) {
  return h("div.scroll", h("table", h("thead", h("tr", heads.map((head) => h("th", head)))), h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));
}

export function severityBadge(severity) {
  return h(`span.badge.${levelTones[levelOf(severity)]}`, severities[levelOf(severity)]);
}

export function hostLink(address, text = address) {
  return address && link(".mono", href(["hosts", address]), text);
}

let toastTimer;

export function toast(message) {
  const element = document.querySelector("#toast");
  fill(element, message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 4000);
}

export function copyButton(selector, label, textOf) {
  return button(selector, label, async () => {
    try {
      await navigator.clipboard.writeText(textOf());
      toast("Copied");
    } catch {
      toast("The browser does not allow copying here");
    }
  });
}

// The way back to the list of alerts, with the filters that it last had.
export const lastList = { address: href(["alerts"]) };

export function copyLinkButton() {
  return copyButton("", "Copy link", () => location.href);
}

// shown may break the same text into parts that wrap as wholes.
export function copyable(text, shown = text) {
  return h("div.copyable", h("code", shown), copyButton(".small", "Copy", () => text));
}

// One line of a list of alerts. title and count are for a line that stands for several.
export function alertRow(alert, { address = href(["alerts", alert.id]), title = titleOf(alert.kind.signature), count = 1 } = {}) {
  // Fields without a site are the measures of a host's behaviour.
  const fields = alert.fields.split("\n").map((field) => (alert.site ? field : measureName(field))).join(", ");
  const gist = alert.gist === alert.path ? alert.hash : alert.gist;
  return h(
    `a.row${alert.dismissed ? ".dismissed" : ""}`,
    attrs({ href: address }),
    severityBadge(alert.kind.severity),
    h(
      "span.what",
      h("span.title", h("span", title), alert.blocked && h("span.tag", "Blocked"), alert.dismissed && h("span.tag", "False alarm"), !alert.kind.basis && h("span.tag", "Other sensor")),
      h("span.where", [alert.site + alert.path, fields].filter(Boolean).map((text) => h("span", text)), gist && h("span.gist", gist)),
    ),
    h("span.hosts", h("span", alert.source), alert.destination && h("span", `→ ${alert.destination}`)),
    h("span.when", dateTime(alert.time)),
    h("span.count", count > 1 && h("span", number(count))),
  );
}
