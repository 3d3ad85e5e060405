// Starts the page, shows what its link names, and keeps it up to date.

import { alertPage } from "./alert.js";
import { alertsPage } from "./alerts.js";
import { backend, remembered } from "./backend.js";
import { attrs, fill, h, href, link } from "./dom.js";
import { counted, dateTime } from "./format.js";
import { hostPage, hostsPage } from "./hosts.js";
import { logs, synchronise } from "./logs.js";
import { overviewPage } from "./overview.js";
import { empty, sentence } from "./parts.js";
import { suppressionsPage } from "./suppressions.js";

const main = document.querySelector("main");
const pollInterval = 2000;

// refresh is set for a page that follows the logs. turn tells a slow page that another has come since.
const shown = { refresh: undefined, stale: false, turn: 0, ready: false };

function following(page) {
  return { content: page(), refresh: () => fill(main, page()) };
}

async function pageFor(section, name, query) {
  if (section === "") return following(overviewPage);
  if (section === "suppressions") return following(suppressionsPage);
  if (section === "alerts") return name ? { content: await alertPage(name) } : alertsPage(query);
  if (section === "hosts") return { content: await (name ? hostPage(name) : hostsPage()) };
  return { content: empty("No such page", link("", href([]), "Overview")) };
}

async function route() {
  if (!shown.ready) return;
  const turn = ++shown.turn;
  const [, section = "", name = "", search = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  let page;
  try {
    page = await pageFor(section, decodeURIComponent(name), Object.fromEntries(new URLSearchParams(search)));
  } catch (error) {
    page = { content: empty("This page cannot be shown", sentence(error.message), link("", href([]), "Overview")) };
  }
  if (turn !== shown.turn) return;
  fill(main, page.content);
  Object.assign(shown, { refresh: page.refresh, stale: false });
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  document.title = `${main.querySelector("h1, h2")?.textContent} · weir`;
}

// The token leaves the address at once, so that no link that is copied has it.
function takeToken() {
  if (location.hash.startsWith("#token=")) {
    backend.setToken?.(location.hash);
    history.replaceState(null, "", href([]));
  }
}

function askForToken() {
  const box = h("input", attrs({ type: "password", "aria-label": "Link or token", placeholder: "Paste the link or its token", autocomplete: "off", required: true }));
  const onsubmit = (event) => {
    event.preventDefault();
    backend.setToken(box.value);
    box.value = "";
    box.placeholder = "Checking…";
    poll().then(() => {
      box.placeholder = "That token is wrong or old";
    });
  };
  const prompt = empty("This console needs its token", "weir console printed a link when it started. Open that link, or paste it here. Each start has a new one.");
  prompt.append(h("form.token", attrs({ onsubmit }), box, h("button.primary", "Open")));
  fill(main, prompt);
  box.focus();
}

function showStatus(tone, text, problem) {
  const status = document.querySelector("#status");
  status.className = tone;
  status.title = logs.state?.title ?? "";
  if (status.textContent !== text) fill(status, text);
  fill(document.querySelector("#problem"), problem && sentence(problem));
}

// Nothing moves under a pointer or a key that may be about to pick it.
function refreshIfIdle() {
  if (shown.stale && !main.querySelector(":is(.row, .rank, .chart, .undo):hover, :is(a, button, summary):focus-visible, details[open]")) {
    shown.stale = false;
    shown.refresh?.();
  }
}

let pollTimer;

async function poll() {
  let delay = pollInterval;
  try {
    shown.stale = (await synchronise()) || shown.stale;
    const { loading, events, report, problem } = logs.state;
    showStatus(report ? "" : "live", report ? `Report of ${dateTime(Date.parse(report.written)).slice(0, 16)}` : "Live", problem);
    if (loading) {
      delay = 100;
      fill(main, empty("Reading the logs…", `${counted(events, "event")} so far`));
    } else if (shown.ready) {
      refreshIfIdle();
    } else {
      shown.ready = true;
      await route();
    }
    if (report) return;
  } catch (error) {
    const locked = error.status === 401;
    showStatus("broken", locked ? "Locked" : "Not connected", !locked && error.message);
    if (locked) shown.ready = false;
    if (locked && !main.querySelector("form.token")) askForToken();
  }
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, delay);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  const typing = event.target.matches("input, select");
  const rows = [...main.querySelectorAll(".row")];
  const at = rows.indexOf(document.activeElement);
  const step = { j: 1, k: -1 }[typing ? "" : event.key] ?? (at >= 0 || event.target.type === "search" ? { ArrowDown: 1, ArrowUp: -1 }[event.key] : 0);
  const target = step ? rows[Math.max(0, at + step)] : event.key === "/" && !typing && main.querySelector("input[type=search]");
  if (target) {
    event.preventDefault();
    target.focus();
  }
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = ["light", "dark"].includes(theme) ? theme : "";
  route();
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
darkSystem.addEventListener("change", route);
document.querySelector("#theme").addEventListener("click", () => {
  const dark = (document.documentElement.style.colorScheme || (darkSystem.matches ? "dark" : "light")) === "dark";
  setTheme(remembered("theme", dark ? "light" : "dark"));
});
addEventListener("keydown", onKey);
addEventListener("redraw", route);
addEventListener("hashchange", async () => {
  document.querySelector("dialog")?.close();
  takeToken();
  await (shown.ready ? route() : poll());
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
setTheme(remembered("theme"));
takeToken();
poll();
