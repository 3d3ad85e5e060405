// An alert's page.

import { backend } from "./backend.js";
import { button, h, href, link, listOf } from "./dom.js";
import { evidenceCards } from "./evidence.js";
import { flowCard, rawEvent } from "./flow.js";
import { bases, dateTime, endpoint, number, titleOf } from "./format.js";
import { logs } from "./logs.js";
import { card, copyLinkButton, copyable, empty, facts, heading, hostLink, lastList, sentence, severityBadge } from "./parts.js";
import { askFalseAlarm, undoControl } from "./suppressions.js";

function alertFacts(alert, event) {
  const related = listOf(event.alert?.metadata?.related_sid);
  const inFlow = (sid) => h("div", link("", href(["alerts"], { q: event.flow_id, sid, group: "none", show: "all" }), `SID ${sid}`));
  return facts([
    ["Source", hostLink(alert.source, endpoint(alert.source, event.src_port))],
    ["Destination", hostLink(alert.destination, endpoint(alert.destination, event.dest_port))],
    ["Site", alert.site && link("", href(["alerts"], { site: alert.site }), alert.site)],
    ["Protocol", [event.proto, event.app_proto].filter(Boolean).join(", ")],
    ["Action", alert.blocked ? "Blocked" : "Allowed"],
    ["Category", alert.kind.category],
    ["SID", link("", href(["alerts"], { sid: alert.kind.sid }), alert.kind.sid)],
    ["Also raised", related.length > 0 && related.map(inFlow)],
    ["Interface", event.in_iface],
    ["Flow", alert.flow > 0 && h("code", alert.flow)],
    ["Alert ID", h("code", alert.id)],
  ]);
}

function wiresharkCard({ filter, event }) {
  const packet = event.pcap_cnt > 0 && h("p.note", `Packet ${event.pcap_cnt}`, event.pcap_filename && [" of ", h("code", event.pcap_filename)]);
  return filter && card("Wireshark filter", undefined, copyable(filter, filter.split(/(?<=&& )/).map((term) => h("span", term))), packet);
}

function leftOut(alert) {
  return card(
    "Evidence",
    undefined,
    facts([["Path", alert.path], ["Fields", alert.fields], ["Text", alert.gist], ["SHA-256", alert.hash], ["Score", alert.score || ""]].map(([name, value]) => [name, value && h("code", value)])),
    h("p.note", `To stay quick to open, this report has the full evidence of ${number(logs.state.report.alert_pages)} alerts, the latest of each group. weir console has that of all.`),
  );
}

export async function alertPage(id) {
  const row = logs.table.find(id);
  if (row < 0) return empty("No such alert", "It is not in these logs. They may have been rotated away since the link was made.", link("", href(["alerts"]), "All alerts"));
  const alert = logs.table.at(row);
  const details = await backend.alert(alert.id);
  const covering = details?.covering ?? [];
  const basis = (alert.kind.basis || "foreign").split("+").filter((name) => Object.hasOwn(bases, name));
  const canMark = !alert.dismissed && covering.length === 0 && alert.kind.basis && !details?.refusal;
  return [
    link(".back", lastList.address, "← Alerts"),
    heading(
      titleOf(alert.kind.signature),
      [severityBadge(alert.kind.severity), basis.map((name) => h("span.tag", bases[name])), alert.blocked && h("span.tag", "Blocked"), h("span", dateTime(alert.time))],
      copyLinkButton(),
      canMark && button(".primary.mark", "False alarm…", () => askFalseAlarm(alert.id, details)),
    ),
    covering.length > 0 && h("div.notice", h("div", h("strong", "Marked as a false alarm"), covering.map((s) => h("p", "Silenced: ", h("code", s.text), s.note && ` (${s.note})`))), undoControl(covering)),
    h(
      "div.columns",
      h("div.stack", details ? [evidenceCards(details.event), flowCard(details)] : leftOut(alert)),
      h(
        "div.stack",
        card("Details", undefined, alertFacts(alert, details?.event ?? {}), details?.refusal && h("p.note", sentence(details.refusal))),
        details && [wiresharkCard(details), h("details.card", h("summary", "The event, as logged"), rawEvent(details.event))],
      ),
    ),
  ];
}
