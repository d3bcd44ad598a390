// The view of a case, and the view of a node.

import { fetchJson } from "./api.js";
import { badge, caseLink, counted, html, listed, moment, quiet, section, table } from "./dom.js";
import { keyOf, kindTag, nameOf, nodeLink } from "./nodes.js";
import { flowPicture, scorePlot } from "./pictures.js";
import { transactionTable, userTable } from "./transactions.js";
import { verdictBar, verdictHistory } from "./verdicts.js";

/** @import {Alert, Case, Point, SupportChange, Transaction, Verdict} from "./api.js" */

/** The five values, by their columns. */
const MEASURES = Object.entries({
  degree: "Counterparties",
  clustering: "Share of them that deal with each other",
  np: "Distance from them",
  nd: "Likeness to them",
  gd: "Likeness to the whole graph",
});

/** @param {Alert} alert */
function reasons({ reasons, similar, kind }) {
  const names = listed(similar.map((node) => nodeLink({ node, kind })));
  const items = reasons.map((reason) => html("li", {}, reason));
  return html(
    "ul",
    {},
    ...items,
    similar.length > 0 && html("li", { class: "quiet" }, "most like the confirmed ", ...names),
  );
}

/** @param {URLSearchParams} parameters */
export async function caseView(parameters) {
  /** @type {{case: Case, members: {node: string, kind: string, score: number, status: string}[], alerts: Alert[], verdicts: Verdict[]}} */
  const view = await fetchJson(`cases/${Number(parameters.get("id"))}`);
  const alerts = new Map(view.alerts.map((alert) => [keyOf(alert), alert]));
  const cited = new Map(view.alerts.flatMap((alert) => alert.transactions.map((row) => [JSON.stringify(row), row])));
  const transactions = [...cited.values()].sort((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp));

  /** @type {{members: SupportChange[]}} */
  const support = await fetchJson("support");
  const known = new Set(support.members.filter((member) => member.label === 1).map(keyOf));

  // A verdict starts out on the nodes that still need one, so that it overturns none by accident.
  const members = view.members.map((member) => {
    const box = html("input", { type: "checkbox", "aria-label": `Include ${nameOf(member)} in the verdict` });
    box.checked = view.case.status !== "open" || (member.status === "open" && !known.has(keyOf(member)));
    return { ...member, box, alert: alerts.get(keyOf(member)) };
  });
  const list = table(members, [
    ["Node", (member) => html("label", { class: "member" }, member.box, " ", nodeLink(member))],
    ["Score", (member) => member.score.toFixed(3), "number"],
    [
      "Status",
      ({ status, ...named }) =>
        html("span", {}, badge(status), status === "open" && known.has(keyOf(named)) && quiet("labelled anomalous")),
    ],
    ["Why", ({ alert }) => alert && reasons(alert)],
  ]);
  const picture = flowPicture(view.alerts, transactions);
  return [
    html("h1", {}, `Case ${view.case.case_id} `, badge(view.case.status)),
    quiet(`${counted(view.case.nodes, "node")}; latest alert ${moment(view.case.timestamp)} UTC`),
    verdictBar(() => members.filter((member) => member.box.checked)),
    ...verdictHistory(view.verdicts),
    html("div", { class: "columns" }, section("Nodes", list), section("Money", picture)),
    section("Transactions behind the alerts", transactionTable(transactions)),
  ];
}

/** @param {Record<string, number>} row */
const rankTable = (row) =>
  table(MEASURES, [
    ["Measure", ([, title]) => title],
    [
      "Value",
      ([column]) => (row[column] ?? 0).toLocaleString("en", { maximumSignificantDigits: column === "degree" ? 12 : 3 }),
      "number",
    ],
    ["Percentile", ([column]) => (100 * (row[`${column}_rank`] ?? 0)).toFixed(1), "number"],
    ["", ([column]) => html("meter", { value: row[`${column}_rank`] ?? 0 })],
  ]);

/** @param {URLSearchParams} parameters */
export async function nodeView(parameters) {
  const [id, given] = [parameters.get("id") ?? "", parameters.get("kind")];
  /** @type {{kinds: string[]}} */
  const { kinds } = given ? { kinds: [given] } : await fetchJson(`kinds?${new URLSearchParams({ id })}`);
  if (kinds.length > 1) {
    const choices = table(kinds, [["Node", (kind) => nodeLink({ node: id, kind })]]);
    return [html("h1", {}, id), quiet("Several nodes have this id."), choices];
  }
  /** @type {{node: string, kind: string, is_shared: boolean, status: string, case_id: number | null, latest: Record<string, number> | null, scores: Point[], transactions: Transaction[], has_all_transactions: boolean, alerts: Alert[], verdicts: Verdict[]}} */
  const view = await fetchJson(`node?${new URLSearchParams({ id, ...(kinds[0] && { kind: kinds[0] }) })}`);
  const { node, kind, latest, transactions } = view;
  const alerts = table(view.alerts.toReversed(), [
    ["Alert", (alert) => html("span", {}, alert.alert_id, quiet(moment(alert.timestamp))), "time"],
    ["Score", (alert) => alert.score.toFixed(3), "number"],
    ["Why", reasons],
  ]);
  const hasAlerted = view.case_id !== null;
  const scope = `${view.has_all_transactions ? "All" : "The latest"} ${counted(transactions.length, "transaction")}`;
  return [
    html("h1", {}, kindTag(kind), `${node} `, (hasAlerted || view.status !== "open") && badge(view.status)),
    quiet(
      latest && `Latest score ${latest.score?.toFixed(3)} · `,
      view.case_id === null ? "no alerts" : caseLink(view.case_id),
    ),
    verdictBar(() => [view]),
    ...verdictHistory(view.verdicts),
    html(
      "div",
      { class: "columns" },
      html(
        "div",
        {},
        hasAlerted && section("Alerts", alerts),
        section("Score over time", scorePlot(view.scores, view.alerts)),
        latest && section("Against the population", rankTable(latest)),
      ),
      view.is_shared
        ? section("Used by", userTable(transactions), quiet(`${scope}.`))
        : section("Neighbourhood", flowPicture([view], transactions), quiet(`${scope}.`)),
    ),
    section(scope, transactionTable(transactions)),
  ];
}
