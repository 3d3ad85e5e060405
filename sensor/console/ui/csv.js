// Exports alerts for a spreadsheet.

import { attrs, h, visible } from "./dom.js";

const linesPerPiece = 10_000;

const csvColumns = {
  time: (alert) => new Date(alert.time).toISOString(),
  id: (alert) => alert.id,
  flow_id: (alert) => alert.flow || "",
  severity: (alert) => alert.kind.severity,
  sid: (alert) => alert.kind.sid,
  signature: (alert) => alert.kind.signature,
  basis: (alert) => alert.kind.basis,
  score: (alert) => alert.score || "",
  action: (alert) => (alert.blocked ? "blocked" : "allowed"),
  source: (alert) => alert.source,
  destination: (alert) => alert.destination,
  site: (alert) => alert.site,
  path: (alert) => alert.path,
  fields: (alert) => alert.fields.replaceAll("\n", " "),
  text: (alert) => alert.gist,
  sha256: (alert) => alert.hash,
  false_alarm: (alert) => alert.dismissed,
};

// A spreadsheet runs a cell that begins like a formula. One that splits at semicolons pays no heed
// to these quotes, so a cell may begin after any of those too.
function csvCell(value) {
  const text = visible(value).replaceAll("\n", "\\n").replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${text.replaceAll('"', '""')}"`;
}

export function downloadCSV(table, rows) {
  const cells = Object.values(csvColumns);
  const lines = Array.from(rows, (row) => {
    const alert = table.at(row);
    return `${cells.map((cell) => csvCell(cell(alert))).join(",")}\r\n`;
  });
  // All of them may be longer than a string can be.
  const pieces = Array.from({ length: Math.ceil(lines.length / linesPerPiece) }, (_, i) => lines.slice(i * linesPerPiece, (i + 1) * linesPerPiece).join(""));
  const address = URL.createObjectURL(new Blob([`\uFEFF${Object.keys(csvColumns).join(",")}\r\n`, ...pieces], { type: "text/csv" }));
  h("a", attrs({ href: address, download: "alerts.csv" })).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
