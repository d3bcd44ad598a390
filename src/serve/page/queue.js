// The queue of cases.

import { fetchJson, request } from "./api.js";
import { address, badge, caseLink, counted, html, moment, number, quiet, say, table } from "./dom.js";
import { nodeLink } from "./nodes.js";

const PAGE = 100;

/** @param {URLSearchParams} parameters */
export async function queueView(parameters) {
  const chosen = {
    status: "open",
    sort: "score",
    ascending: "false",
    text: "",
    offset: "0",
    ...Object.fromEntries(parameters),
  };
  const query = new URLSearchParams(chosen);
  query.delete("status", "all");
  /** @type {{total: number, cases: import("./api.js").Case[]}} */
  const { total, cases } = await fetchJson(`cases?${query}`);
  sessionStorage.setItem("queue", address("cases", chosen));

  /** @param {Record<string, string>} changes */
  const choose = (changes) => {
    location.hash = address("cases", { ...chosen, offset: "0", ...changes });
  };
  /** @type {(title: string, sort: string) => HTMLElement} */
  const heading = (title, sort) => {
    const isAscending = chosen.ascending === "true";
    const click = () => choose({ sort, ascending: String(chosen.sort === sort && !isAscending) });
    return html("button", { id: `by-${sort}`, click }, title, chosen.sort === sort && (isAscending ? " ▲" : " ▼"));
  };
  /** @type {(title: string, offset: number) => HTMLElement | false} */
  const pager = (title, offset) =>
    offset >= 0 && offset < total && html("button", { click: () => choose({ offset: String(offset) }) }, title);

  const options = ["open", "snoozed", "confirmed", "dismissed", "all"].map((name) => html("option", {}, name));
  const status = html("select", { id: "status", change: () => choose({ status: status.value }) }, ...options);
  const text = html("input", {
    id: "text",
    type: "search",
    "data-key": "f",
    change: () => choose({ text: text.value }),
  });
  Object.assign(text, { value: chosen.text, placeholder: "Filter by node or reason  ( f )", ariaLabel: "Filter" });
  status.value = chosen.status;

  const offset = Number(chosen.offset);
  return [
    html(
      "div",
      { class: "bar" },
      html("label", {}, "Show ", status),
      text,
      html("button", { click: () => download(query).catch((error) => say(error.message, true)) }, "Export CSV"),
      html("span", { class: "quiet" }, counted(total, "case"), total > PAGE && `, from number ${number(offset + 1)}`),
      pager("Previous", offset - PAGE),
      pager("Next", offset + PAGE),
    ),
    table(cases, [
      [heading("Case", "case"), (row) => caseLink(row.case_id), "time"],
      [heading("Score", "score"), (row) => row.score.toFixed(3), "number"],
      [heading("Nodes", "nodes"), (row) => number(row.nodes), "number"],
      ["Highest node", (row) => nodeLink(row)],
      ["Why", (row) => row.reason],
      [heading("Latest alert, UTC", "time"), (row) => moment(row.timestamp), "time"],
      ["Status", (row) => badge(row.status)],
    ]),
    quiet("Keys: j and k move, Enter opens, q comes back here."),
  ];
}

/** @param {URLSearchParams} query */
async function download(query) {
  const href = URL.createObjectURL(await (await request(`cases.csv?${query}`)).blob());
  html("a", { href, download: "cases.csv" }).click();
  URL.revokeObjectURL(href);
}
