// Numbers, times and names as a person reads them.

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function number(n) {
  return grouped.format(n);
}

export function shortNumber(n) {
  return compact.format(n);
}

export function counted(n, noun) {
  return `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function bytes(n) {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, n)) / 3));
  const scaled = n / 1000 ** power;
  return `${Number(scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Number((100 * share).toFixed(1))}%`;
}

// Reads an EVE timestamp, whose zone has no colon.
export function timeOf(timestamp) {
  return Date.parse(String(timestamp).replace(/([+-]\d\d)(\d\d)$/, "$1:$2"));
}

// In the reader's time zone.
export function dateTime(milliseconds) {
  const local = new Date(milliseconds - new Date(milliseconds).getTimezoneOffset() * 60_000);
  return Number.isNaN(local.getTime()) ? "" : local.toISOString().slice(0, 19).replace("T", " ");
}

export function period(first, last) {
  const [from, to] = [dateTime(first), dateTime(last)];
  if (from === to) return from;
  return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}

export function duration(seconds) {
  return seconds < 120 ? counted(seconds, "second") : counted(Math.round(seconds / 60), "minute");
}

export function endpoint(address, port) {
  if (!port) return address;
  return String(address).includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}

export const severities = ["High", "Medium", "Low"];

// EVE's severities from 3 on are all low.
export function levelOf(severity) {
  return severity === 1 || severity === 2 ? severity - 1 : 2;
}

export const bases = { ml: "Model", hash: "Hash list", signature: "Rule", foreign: "Other sensor" };

export function titleOf(signature) {
  return String(signature || "Alert without a name").replace(/^WEIR /, "");
}

// What the overview counts an alert under.
export function classOf(kind) {
  return kind.class || kind.basis.includes("hash") ? titleOf(kind.signature).replace(/ in HTTP request$/, "") : kind.category || "Uncategorised";
}

const measures = new Map([["dns", "DNS queries"], ["failed", "Failed connections"], ["regular", "New peers at regular intervals"]]);

export function measureName(name) {
  const words = String(name).replaceAll("_", " ");
  return measures.get(name) ?? words.charAt(0).toUpperCase() + words.slice(1);
}

export function measureFormat(name) {
  return String(name).startsWith("bytes") ? bytes : shortNumber;
}
