// Building elements. Every string becomes a text node, so no id or note is ever read as markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | ((event: Event) => void)>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function is a listener.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes?: Attributes, ...children: Child[]) => HTMLElementTagNameMap[Tag]} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: Child, cell: (row: Row) => Child, kind?: "number" | "time"][]} columns
 */
export function table(rows, columns) {
  const headings = columns.map(([heading, , kind = ""]) => html("th", { class: kind }, heading));
  const lines = rows.map((row) =>
    html("tr", {}, ...columns.map(([, cell, kind = ""]) => html("td", { class: kind }, cell(row)))),
  );
  return html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...lines));
}

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const section = (title, ...children) => html("section", {}, html("h2", {}, title), ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const quiet = (...children) => html("p", { class: "quiet" }, ...children);

/** @type {(children: Child[]) => Child[]} */
export const listed = (children) => children.flatMap((child, index) => [index > 0 && ", ", child]);

/** @type {(view: string, parameters: Record<string, string>) => string} */
export const address = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

/** @type {(id: number) => HTMLElement} */
export const caseLink = (id) => html("a", { href: address("case", { id: String(id) }) }, `Case ${id}`);

/** @type {(status: string) => HTMLElement} */
export const badge = (status) => html("span", { class: `status ${status}` }, status);

/** @type {(timestamp: string) => string} */
export const moment = (timestamp) => timestamp.slice(0, 16).replace("T", " ");

/** @type {(value: number) => string} */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Shows a line above the view, until the next.
 * @param {string} text
 */
export function say(text, hasFailed = false) {
  const message = document.getElementById("message");
  message?.replaceChildren(text);
  message?.classList.toggle("failed", hasFailed);
}
