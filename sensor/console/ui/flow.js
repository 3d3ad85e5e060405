// The other events of an alert's flow.

import { h, href, link, listOf } from "./dom.js";
import { bytes, counted, dateTime, timeOf, titleOf } from "./format.js";
import { card } from "./parts.js";

const gists = new Map(Object.entries({
  alert: ({ alert }) => [titleOf(alert?.signature)],
  http: ({ http }) => [http?.http_method, http?.url, http?.status && `→ ${http.status}`],
  fileinfo: ({ fileinfo }) => [fileinfo?.filename, `(${[fileinfo?.magic, bytes(fileinfo?.size ?? 0)].filter(Boolean).join(", ")})`],
  flow: ({ flow }) => [`${bytes(flow?.bytes_toserver ?? 0)} sent, ${bytes(flow?.bytes_toclient ?? 0)} received,`, flow?.state],
  tls: ({ tls }) => [tls?.sni, tls?.version],
  dns: ({ dns }) => [dns?.type, dns?.rrtype, dns?.rrname],
  health: ({ name }) => ["Not as it should be:", name],
}));

export function rawEvent(event) {
  return h("pre.raw", JSON.stringify(event, undefined, 2));
}

function eventLine(event) {
  const gist = gists.get(event.event_type)?.(event).filter(Boolean).join(" ") ?? JSON.stringify(event[event.event_type] ?? "");
  return h("details.event", h("summary", h("span.when", dateTime(timeOf(event.timestamp)).slice(11)), h("span.tag", event.event_type), h("span.gist", gist)), rawEvent(event));
}

export function flowCard({ event, related, unlisted }) {
  if (!event.flow_id) return undefined;
  const events = listOf(related).toSorted((a, b) => timeOf(a.timestamp) - timeOf(b.timestamp));
  return card(
    "Also in this flow",
    events.some((other) => other.event_type === "alert") && link("", href(["alerts"], { q: event.flow_id, group: "none", show: "all" }), "Its alerts"),
    events.length === 0 ? h("p.note", "Nothing else has been logged for it.") : h("div.events", events.map(eventLine)),
    unlisted > 0 && h("p.note", `${counted(unlisted, "more event")} of it ${unlisted === 1 ? "is" : "are"} not shown. They have the flow_id ${event.flow_id}.`),
  );
}
