// The alerts, as columns of numbers. Index.Table in Go says how they come.

import { fromBase64 } from "./backend.js";
import { levelOf } from "./format.js";
import { WordSearch } from "./words.js";

const textColumns = ["source", "destination", "site", "path", "fields", "gist", "hash"];
const layout = [
  [Float64Array, ["time", "id", "flow"]],
  [Uint32Array, [...textColumns, "kind", "group", "outcome"]],
];

export class Table {
  cursor = { epoch: 0, rows: 0, words: 0, kinds: 0 };
  length = 0;
  words = [];
  search = new WordSearch();
  kinds = [];
  // The level of each kind's severity.
  levels = new Uint8Array();
  // A bit for each alert that is marked false.
  dismissed = new Uint8Array();
  anyDismissed = false;

  append(buffer) {
    const headLength = new DataView(buffer).getUint32(0, true);
    const { from, to, groups, words, kinds } = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, headLength)));
    let offset = 8 + headLength;
    for (const [Column, names] of layout) {
      for (const name of names) {
        const added = new Column(buffer, offset, to.rows - from.rows);
        offset += added.byteLength;
        this[name] = from.rows === 0 ? added : extended(this[name], from.rows, added);
      }
    }
    if (from.words === 0) Object.assign(this, { words, search: new WordSearch() });
    else for (const word of words) this.words.push(word);
    this.search.add(words);
    this.kinds = this.kinds.slice(0, from.kinds).concat(kinds ?? []);
    this.levels = Uint8Array.from(this.kinds, (kind) => levelOf(kind.severity));
    Object.assign(this, { cursor: to, length: to.rows, groups });
  }

  dismiss(bits) {
    this.anyDismissed = Boolean(bits);
    this.dismissed = new Uint8Array(Math.ceil(this.length / 8));
    this.dismissed.set(fromBase64(bits ?? "").subarray(0, this.dismissed.length));
  }

  isDismissed(row) {
    return (this.dismissed[row >> 3] & (1 << (row & 7))) !== 0;
  }

  find(id) {
    return this.id.subarray(0, this.length).lastIndexOf(Number.parseInt(id, 16));
  }

  // One alert, as an object.
  at(row) {
    return {
      ...Object.fromEntries(textColumns.map((name) => [name, this.words[this[name][row]]])),
      id: this.id[row].toString(16).padStart(12, "0"),
      time: this.time[row],
      flow: this.flow[row],
      kind: this.kinds[this.kind[row]],
      score: (this.outcome[row] >> 1) / 1000,
      blocked: (this.outcome[row] & 1) === 1,
      dismissed: this.isDismissed(row),
    };
  }
}

function extended(column, length, added) {
  let result = column;
  if (length + added.length > column.length) {
    result = new column.constructor(2 * (length + added.length));
    result.set(column.subarray(0, length));
  }
  result.set(added, length);
  return result;
}
