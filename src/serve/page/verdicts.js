// Giving and undoing verdicts.

import { fetchJson } from "./api.js";
import { counted, html, moment, say, section, table } from "./dom.js";
import { nameOf } from "./nodes.js";

/** @import {Named, Verdict} from "./api.js" */

/** @param {Verdict} verdict */
function inWords({ action, nodes, kinds, days = 0, verdict }) {
  const who =
    nodes.length === 1 ? nameOf({ node: nodes[0] ?? "", kind: kinds[0] ?? "" }) : counted(nodes.length, "node");
  if (action === "undo") return `Undid verdict ${verdict}`;
  if (action === "snooze") return `Snoozed ${who} for ${counted(days, "day")}`;
  return `${action === "confirm" ? "Confirmed" : "Dismissed"} ${who}`;
}

/** @param {object} body */
async function send(body) {
  try {
    say(`${inWords(await fetchJson("verdicts", body))}.`);
    dispatchEvent(new Event("verdict"));
  } catch (error) {
    say(`The verdict was not acknowledged: ${error instanceof Error && error.message}`, true);
  }
}

/** @param {() => Named[]} subjects Gives the nodes that a verdict is on. */
export function verdictBar(subjects) {
  const note = html("input", {
    id: "note",
    "data-key": "n",
    maxlength: 4000,
    placeholder: "Note  ( n )",
    "aria-label": "Note",
  });
  const days = html("input", { id: "days", type: "number", min: 1, max: 365, value: 7 });
  /** @type {(title: string, action: string) => HTMLElement} */
  const button = (title, action) => {
    const click = () =>
      send({
        action,
        nodes: subjects().map(({ node }) => node),
        kinds: subjects().map(({ kind }) => kind),
        note: note.value,
        ...(action === "snooze" && { days: days.valueAsNumber }),
      });
    return html("button", { "data-key": action.charAt(0), click }, `${title} ( ${action.charAt(0)} )`);
  };
  const buttons = [button("Confirm", "confirm"), button("Dismiss", "dismiss"), button("Snooze", "snooze")];
  return html("div", { class: "bar" }, note, ...buttons, html("label", {}, "for ", days, " days"));
}

/** @param {Verdict[]} verdicts The newest first, which is the one that the key undoes. */
export function verdictHistory(verdicts) {
  /** @param {Verdict} verdict */
  const undoButton = ({ id, action, undone }) =>
    action !== "undo" &&
    !undone &&
    html("button", { "data-key": "u", click: () => send({ action: "undo", verdict: id }) }, "Undo");
  const list = table(verdicts, [
    ["", (verdict) => String(verdict.id), "number"],
    ["When, UTC", (verdict) => moment(verdict.time), "time"],
    ["By", (verdict) => verdict.by],
    ["Verdict", (verdict) => html("span", { class: verdict.undone ? "undone" : "" }, inWords(verdict))],
    ["Note", (verdict) => verdict.note],
    ["( u )", undoButton],
  ]);
  return verdicts.length > 0 ? [section("Verdicts", list)] : [];
}
