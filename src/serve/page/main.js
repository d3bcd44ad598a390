// The frame: which view the address names, the totals, and the keys that work everywhere.

import { fetchJson, NeedsToken } from "./api.js";
import { address, counted, html, number, say } from "./dom.js";
import { queueView } from "./queue.js";
import { caseView, nodeView } from "./subjects.js";
import { supportView } from "./support.js";

const TOTALS_EVERY_MS = 3000;

/** @type {Map<string, (parameters: URLSearchParams) => Promise<Node[]>>} */
const VIEWS = new Map([
  ["case", caseView],
  ["node", nodeView],
  ["support", supportView],
]);

let latestTurn = 0;

async function show() {
  const [name = "", query] = location.hash.slice(1).split("?");
  const turn = ++latestTurn;
  const view = await (VIEWS.get(name) ?? queueView)(new URLSearchParams(query)).catch((error) =>
    error instanceof NeedsToken
      ? [tokenForm()]
      : [html("p", { class: "warning" }, `Cannot show this: ${error.message}.`)],
  );
  if (turn !== latestTurn) return;
  const focused = document.activeElement?.id;
  document.querySelector("main")?.replaceChildren(...view);
  if (focused) document.getElementById(focused)?.focus();
}

function tokenForm() {
  const token = html("input", { id: "token", type: "password", pattern: "[!-~]+", required: "" });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", token.value);
    show();
    showTotals();
  };
  const prompt = sessionStorage.getItem("token") ? "That token was refused. Try again " : "Your token ";
  return html("form", { class: "bar", submit }, html("label", {}, prompt, token), html("button", {}, "Sign in"));
}

async function showTotals() {
  /** @type {{user: string, live: boolean, summary: {events: number, alerts: number, suppressed: {over_budget: number}} | null} | null} */
  const status = await fetchJson("status").catch(() => null);
  const totals = status?.summary;
  const heldBack = totals?.suppressed.over_budget;
  const parts = [
    status ? `${status.live ? "Live" : "Stored run"} · ${status.user}` : "Not connected",
    totals ? ` · ${counted(totals.events, "event")} · ${counted(totals.alerts, "alert")}` : "",
    heldBack ? html("span", { class: "warning" }, ` · ${number(heldBack)} held back in bursts`) : "",
  ];
  document.getElementById("totals")?.replaceChildren(...parts);
}

/** @param {number} step */
function moveAlongRows(step) {
  const links = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("main td:first-child a"))];
  links[links.indexOf(/** @type {HTMLElement} */ (document.activeElement)) + step]?.focus();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  if (isTyping && key === "Escape") target.blur();
  // A key that is held down must not give one verdict after another.
  const isMove = key === "j" || key === "k";
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || (event.repeat && !isMove)) return;
  const control = document.querySelector(key === "/" ? "#search input" : `[data-key="${CSS.escape(key)}"]`);
  if (isMove) moveAlongRows(key === "j" ? 1 : -1);
  else if (key === "q") location.hash = sessionStorage.getItem("queue") ?? "cases";
  else if (control instanceof HTMLInputElement) control.focus();
  else if (control instanceof HTMLElement) control.click();
  else return;
  event.preventDefault();
}

document.getElementById("search")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const input = document.querySelector("#search input");
  if (!(input instanceof HTMLInputElement)) return;
  location.hash = address("node", { id: input.value.trim() });
  input.blur();
});
addEventListener("keydown", press);
addEventListener("verdict", show);
addEventListener("hashchange", () => {
  say("");
  show();
});
setInterval(showTotals, TOTALS_EVERY_MS);
show();
showTotals();
