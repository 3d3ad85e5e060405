// Why an alert was raised: the request, the file or the host's behaviour, and each detector's score.

import { attrs, h, href, link, listOf } from "./dom.js";
import { bytes, dateTime, endpoint, measureFormat, measureName, number, timeOf } from "./format.js";
import { card, copyable, facts, grid, hostLink } from "./parts.js";

function meter(finding) {
  const [score, threshold] = [Number(finding.score), Number(finding.threshold)];
  // The scores of behaviour have no upper end.
  const top = Math.max(1, score > 1 || threshold > 1 ? 1.1 * Math.max(score, threshold) : 1);
  const [bar, tick] = [h(`i${score >= threshold && !finding.evidence_only ? ".over" : ""}`), h("b")];
  bar.style.width = `${(100 * score) / top}%`;
  tick.style.left = `${(100 * threshold) / top}%`;
  const reasons = listOf(finding.reasons);
  const remark = finding.evidence_only ? "evidence only" : score < threshold && "below its threshold";
  return h(
    "div.finding",
    h(
      "div.score",
      h("span.detector", attrs({ title: finding.model && `Model ${finding.model}` }), finding.detector),
      h("span.meter", attrs({ "aria-hidden": "true" }), bar, tick),
      h("span.figures", h("strong", score.toFixed(3)), h("span.note", ` threshold ${threshold.toFixed(3)}`)),
    ),
    (finding.family || remark) && h("p.note.under", [finding.family && `Resembles ${finding.family}`, remark].filter(Boolean).join(" · ")),
    reasons.length > 0 && (finding.field ? h("div.under.tokens", reasons.map((reason) => h("code", reason))) : h("ul.under", reasons.map((reason) => h("li", reason)))),
  );
}

// A span counts bytes.
function markedValue({ value = "", span }) {
  const encoded = new TextEncoder().encode(value);
  const [start = 0, end = 0] = listOf(span);
  const piece = (from, to) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(encoded.subarray(from, to));
  return h("pre.value", piece(0, start), end > start && h("mark", piece(start, end)), piece(end));
}

// Marks the parts of a URL that the fields name.
function markedURL(url, fields) {
  const [path, ...queries] = String(url).split("?");
  const isNamed = (pair) => {
    const field = `query:${new URLSearchParams(pair).keys().next().value}`;
    return fields.some((other) => other === field || other.startsWith(`${field}.`));
  };
  const pairs = queries.length > 0 ? queries.join("?").split("&") : [];
  return [fields.includes("path") ? h("mark.soft", path) : path, pairs.map((pair, i) => [i === 0 ? "?" : "&", isNamed(pair) ? h("mark.soft", pair) : pair])];
}

function requestBlock(http, fields) {
  const header = (name, value) => value && ["\n", h("span.faint", `${name}: `), fields.includes(`header:${name.toLowerCase()}`) ? h("mark.soft", value) : value];
  return h(
    "pre.request",
    h("b", http.http_method), " ", markedURL(http.url, fields), " ", h("span.faint", http.protocol),
    header("Host", http.hostname && endpoint(http.hostname, http.http_port)), header("User-Agent", http.http_user_agent),
    header("Referer", http.http_refer), header("X-Forwarded-For", http.xff),
  );
}

function fieldEvidence([field, findings]) {
  const shown = findings.find((finding) => finding.span) ?? findings[0];
  const decoding = listOf(shown.steps);
  return h(
    "div.evidence",
    h("div.evidence-head", h("h3", "In ", h("code", field)), decoding.length > 0 && h("ol.steps", attrs({ "aria-label": "Decoding steps" }), h("li.note", "Decoded as"), decoding.map((step) => h("li", h("span.tag", step))))),
    markedValue(shown),
    /^\*\*\*|\*\*\*$/.test(shown.value) && h("p.note", "The sensor logged *** for what might be a secret."),
    findings.map(meter),
  );
}

function listing({ algorithm, hash, label, source }) {
  return h("div.listing", h("strong", "On a block list", label && ` as ${label}`), facts([["List", source], [algorithm, h("code", hash)]]));
}

function memberEvidence([member, findings]) {
  return h(
    "div.evidence",
    member && [h("h3", "In the member ", h("code", member)), facts([["SHA-256", h("code", findings[0].member_sha256)]])],
    findings.map((finding) => (finding.hash ? listing(finding) : meter(finding))),
  );
}

function fileFacts(file) {
  const stored = file.stored && `filestore/${String(file.sha256).slice(0, 2)}/${file.sha256}`;
  return facts([
    ["Name", h("code", file.filename)], ["Type", file.magic], ["Size", file.size >= 0 && `${bytes(file.size)}${file.state === "CLOSED" ? "" : ", not whole"}`],
    ...[["SHA-256", file.sha256], ["SHA-1", file.sha1], ["MD5", file.md5]].map(([name, hash]) => [name, hash && copyable(hash)]),
    ["Stored as", stored && h("code", stored)],
  ]);
}

function episodeEvidence({ since, measures, peers, download }, host) {
  const measureRow = ({ name, observed, expected }) => [measureName(name), h("strong", measureFormat(name)(observed)), measureFormat(name)(expected)];
  const peerRow = (peer) => [hostLink(peer.ip, endpoint(peer.ip, peer.port)), number(peer.connections), bytes(peer.bytes_sent), bytes(peer.bytes_received)];
  return [
    facts([
      ["Since", dateTime(timeOf(since))],
      ["After", download && link("", href(["alerts"], { q: download.sha256, show: "all" }), `a flagged download at ${dateTime(timeOf(download.timestamp))}`)],
      ["Usage", link("", href(["hosts", host]), "Observed against expected, over time")],
    ]),
    listOf(measures).length > 0 && grid(["Measure", "Observed", "Expected"], listOf(measures).map(measureRow)),
    listOf(peers).length > 0 && grid(["Main peers", "Connections", "Sent", "Received"], listOf(peers).map(peerRow)),
  ];
}

export function evidenceCards(event) {
  const findings = listOf(event.alert?.context?.findings);
  const byField = Map.groupBy(findings.filter((finding) => finding.field), (finding) => String(finding.field));
  const others = [...Map.groupBy(findings.filter((finding) => !finding.field), (finding) => listOf(finding.member).join(" › "))].map(memberEvidence);
  const [file] = listOf(event.files);
  const episode = findings.find((finding) => finding.episode)?.episode;
  const { http, alert = {} } = event;
  const references = listOf(alert.references);
  return [
    episode && card("Behaviour", undefined, others, episodeEvidence(episode, event.src_ip)),
    file && card("File", undefined, fileFacts(file), others),
    http?.url && card("Request", http.status && h("span.note", `Answered with ${http.status}`), requestBlock(http, [...byField.keys()]), [...byField].map(fieldEvidence)),
    !http?.url && byField.size > 0 && card("Findings", undefined, [...byField].map(fieldEvidence)),
    !file && !episode && others.length > 0 && card("Findings", undefined, others),
    (findings.length === 0 || listOf(alert.metadata?.basis).includes("signature")) && card("Rule", undefined, facts([
      ["Rule", `${alert.gid ?? 1}:${alert.signature_id}, revision ${alert.rev ?? 1}`],
      ["Text", alert.rule && h("code", alert.rule)],
      // They stay text: a rule's author chooses where they lead.
      ["References", references.length > 0 && references.map((reference) => h("div", h("code", reference)))],
      ...Object.entries(alert.metadata ?? {}).filter(([name]) => !["basis", "detector", "score", "related_sid"].includes(name)).map(([name, values]) => [name, listOf(values).join(", ")]),
    ])),
  ];
}
