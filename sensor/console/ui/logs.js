// What the pages share: the state of the logs, and the table of alerts.

import { backend } from "./backend.js";
import { Table } from "./table.js";

export const logs = { state: undefined, table: new Table() };

let latest = Promise.resolve();

async function fetchNews() {
  const state = await backend.state();
  const { table } = logs;
  if (!table.time || state.epoch !== table.cursor.epoch || state.alerts !== table.length) {
    table.append(await backend.table(table.cursor));
  }
  const changed = JSON.stringify(state) !== JSON.stringify(logs.state);
  table.dismiss(state.dismissed);
  logs.state = state;
  return changed;
}

// Brings both up to date, one call after another, and says whether anything changed.
export function synchronise() {
  latest = latest.then(fetchNews, fetchNews);
  return latest;
}
