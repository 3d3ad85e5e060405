// Selects, counts and ranks alerts. A selection is a typed array of row numbers, and nothing
// is allocated for a row, so that a million take a few milliseconds a pass.

import { classOf } from "./format.js";

function keep(rows, test) {
  let kept = 0;
  for (let i = 0; i < rows.length; i++) if (test(rows[i])) rows[kept++] = rows[i];
  return rows.subarray(0, kept);
}

function kindFits(kind, level, query) {
  return (
    (!query.severity || query.severity === String(level + 1)) &&
    (!query.basis || (kind.basis || "foreign").split("+").includes(query.basis)) &&
    (!query.sid || query.sid === String(kind.sid)) &&
    (!query.class || query.class === classOf(kind))
  );
}

// Returns the rows that fit the query of a link, and how many more would but for being marked false.
export function select(table, query) {
  const kindsFit = Uint8Array.from(table.kinds, (kind, i) => kindFits(kind, table.levels[i], query));
  const from = Number(query.from || -Infinity);
  const to = Number(query.to || Infinity);
  const { kind, time, length } = table;
  let rows = new Uint32Array(length);
  let count = 0;
  for (let row = 0; row < length; row++) if (kindsFit[kind[row]] === 1 && time[row] >= from && time[row] < to) rows[count++] = row;
  rows = rows.subarray(0, count);

  for (const [name, first, second] of [["source"], ["destination"], ["site"], ["host", "source", "destination"]]) {
    if (query[name]) {
      // A payload may have the same text as a host, under another number.
      const equal = new Uint8Array(table.words.length);
      for (let word = -1; (word = table.words.indexOf(query[name], word + 1)) >= 0; ) equal[word] = 1;
      const [a, b] = [table[first ?? name], table[second ?? name]];
      rows = keep(rows, (row) => equal[a[row]] === 1 || equal[b[row]] === 1);
    }
  }
  for (const term of termsOf(query.q ?? "")) rows = search(table, rows, term);

  count = rows.length;
  if (query.show === "false" || (query.show !== "all" && table.anyDismissed)) rows = keep(rows, (row) => table.isDismissed(row) === (query.show === "false"));
  return { rows, hidden: query.show === "false" ? 0 : count - rows.length };
}

// Words, and phrases in double quotes.
function termsOf(text) {
  return new Set([...text.toLowerCase().matchAll(/"([^"]+)"|\S+/g)].map((match) => match[1] ?? match[0]));
}

function search(table, rows, term) {
  const { kind, flow, id, source, destination, site, path, fields, gist, hash } = table;
  const inKind = Uint8Array.from(table.kinds, (k) => `${k.signature}\n${k.category}\n${k.class}\n${k.sid}`.toLowerCase().includes(term));
  const inWord = table.search.holding(term);
  const asFlow = /^[1-9]\d*$/.test(term) ? Number(term) : -1;
  const asID = /^[\da-f]{12}$/.test(term) ? Number.parseInt(term, 16) : -1;
  // The list shows site and path as one, and so they may be typed.
  const slash = term.indexOf("/");
  const [siteEnds, pathStarts] = slash > 0 ? [`${term.slice(0, slash)}\n`, `\n${term.slice(slash)}`].map((part) => table.search.holding(part)) : [inWord, inWord];
  let kept = 0;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    const inText = inWord[source[row]] | inWord[destination[row]] | inWord[site[row]] | inWord[path[row]] | inWord[fields[row]] | inWord[gist[row]] | inWord[hash[row]];
    if ((inText | inKind[kind[row]] | (siteEnds[site[row]] & pathStarts[path[row]])) === 1 || flow[row] === asFlow || id[row] === asID) rows[kept++] = row;
  }
  return rows.subarray(0, kept);
}

// Returns the limit items of a list with the highest keys, the highest first.
export function highest(items, keyOf, limit) {
  let best = [];
  let floor = -Infinity;
  const cut = () => {
    best = best.toSorted((a, b) => b.key - a.key).slice(0, limit);
  };
  // Later items tend to have higher keys.
  for (let i = items.length - 1; i >= 0; i--) {
    const key = keyOf(items[i]);
    if (key > floor && best.push({ item: items[i], key }) === 4 * limit) {
      cut();
      floor = best[limit - 1].key;
    }
  }
  cut();
  return best.map((entry) => entry.item);
}

// Groups rows by the value in a column. For each value it gives the count, and as its
// example the latest of its worst alerts; rank orders the values in the same way.
export function tally(table, rows, name) {
  const size = { kind: table.kinds.length, group: table.groups }[name] ?? table.words.length;
  const { kind, time, levels, [name]: column } = table;
  const counts = new Uint32Array(size);
  const example = new Uint32Array(size);
  const rank = new Float64Array(size);
  const values = new Uint32Array(Math.min(size, rows.length));
  let distinct = 0;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    const value = column[row];
    const key = (3 - levels[kind[row]]) * 1e15 + time[row];
    if (counts[value]++ === 0) values[distinct++] = value;
    if (key >= rank[value]) {
      rank[value] = key;
      example[value] = row;
    }
  }
  return { values: values.subarray(0, distinct), counts, example, rank };
}

const steps = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400].map((seconds) => seconds * 1000);

// Counts rows by severity in about 60 equal steps from first to last.
export function histogram(table, rows, first, last) {
  const least = (last - first) / 72;
  const step = steps.find((size) => size >= least) ?? Math.ceil(least / steps.at(-1)) * steps.at(-1);
  const zone = new Date(first).getTimezoneOffset() * 60_000;
  const start = Math.floor((first - zone) / step) * step + zone;
  const length = Math.max(1, Math.floor((last - start) / step) + 1);
  const counts = [0, 1, 2].map(() => new Uint32Array(length));
  const { kind, time, levels } = table;
  for (let i = 0; i < rows.length; i++) counts[levels[kind[rows[i]]]][Math.floor((time[rows[i]] - start) / step)]++;
  return { start, step, counts };
}
