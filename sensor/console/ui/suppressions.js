// Marking an alert false, and the list of what is silenced.

import { backend } from "./backend.js";
import { attrs, button, fill, h, href, link } from "./dom.js";
import { counted, dateTime } from "./format.js";
import { logs, synchronise } from "./logs.js";
import { copyable, empty, heading, sentence, toast } from "./parts.js";

async function redrawAfter(change) {
  await change;
  await synchronise();
  dispatchEvent(new Event("redraw"));
}

// A report cannot write, so it shows the command instead.
export function undoControl(suppressions) {
  const ids = suppressions.map((suppression) => suppression.id);
  const { report } = logs.state;
  if (report) return copyable(`${report.remove} ${ids.join(" ")}`);
  return button(".small.undo", "Undo", () =>
    redrawAfter(Promise.all(ids.map(backend.undo))).then(() => toast("Undone. Such alerts are raised again."), (error) => toast(sentence(error.message))));
}

function scopeOption(value, title, scopes) {
  return h("label.option", h("input", attrs({ type: "radio", name: "scope", value, checked: value === "narrow" })), h("span", h("strong", title), scopes.map((scope) => h("code", scope))));
}

function exampleNote({ teaches, event }) {
  if (teaches) return "The value is saved as a benign example for training. ";
  return JSON.stringify(event.alert?.context ?? "").includes('"span"') ? "No example is saved, since the value was not logged whole. " : "";
}

// details is missing for an alert whose page a report left out.
export function askFalseAlarm(id, details) {
  const { report } = logs.state;
  const failure = h("p.failure", attrs({ role: "alert" }));
  const command = h("div");
  const isWide = () => form.elements.scope?.value === "wide";
  const showCommand = () => report && fill(command, h("p", "This report cannot change the sensor. Run this where the logs are:"), copyable(`${report.mark} ${id}${isWide() ? " --every-path" : ""}`));
  const submit = async (event) => {
    event.preventDefault();
    try {
      await redrawAfter(backend.markFalse(id, { every_path: isWide(), note: form.elements.note.value }));
      dialog.close();
    } catch (error) {
      fill(failure, sentence(error.message));
    }
  };
  const form = h(
    "form",
    attrs({ onsubmit: submit, onchange: showCommand }),
    h("h2", attrs({ id: "question" }), "Mark as a false alarm"),
    details && [
      h("p", "The sensor will stop alerting on this, and on nothing else:"),
      scopeOption("narrow", details.wide.length > 0 ? "On this path only" : "Only this", details.narrow),
      details.wide.length > 0 && scopeOption("wide", "On every path of this site", details.wide),
      h("p.note", exampleNote(details), "A real attack that fits is silenced too. It applies at once, and can be undone."),
    ],
    report ? command : h("label.field", "Note (optional)", h("input", attrs({ name: "note", maxlength: 500, placeholder: "Why it is harmless", autocomplete: "off" }))),
    failure,
    h("div.actions", button("", report ? "Close" : "Cancel", () => dialog.close()), !report && h("button.primary", attrs({ type: "submit" }), "Suppress")),
  );
  const dialog = h("dialog", attrs({ "aria-labelledby": "question", onclose: () => dialog.remove() }), form);
  showCommand();
  document.body.append(dialog);
  dialog.showModal();
}

export function suppressionsPage() {
  const { suppressions, store, examples, coverage } = logs.state;
  const kept = coverage.totals["alerts_suppressed.false_alarms"] ?? 0;
  const line = (s) => h("li", h("div", h("code", s.text), h("p.note", `Added ${dateTime(Date.parse(s.added))}`, s.note && ` · ${s.note}`)), undoControl([s]));
  return [
    heading("Suppressions", kept > 0 && `They have kept ${counted(kept, "alert")} out of these logs.`, suppressions.length > 0 && link(".button", href(["alerts"], { show: "false" }), "Alerts marked false")),
    h("div.card.flush", suppressions.length === 0
      ? empty("Nothing is suppressed", ["Open an ", link("", href(["alerts"]), "alert"), " and choose “False alarm” to silence it in that one place."])
      : h("ul.suppressions", suppressions.toReversed().map(line))),
    h("p.note", "They are kept in ", h("code", store), ", which the sensor must read too. Examples for training are in ", h("code", examples), "."),
  ];
}
