// Tables of transactions.

import { html, listed, moment, number, table } from "./dom.js";
import { fromKey, keyOf, nodeLink, receiver, sender, shorten } from "./nodes.js";

/** @import {Transaction} from "./api.js" */

/** @param {Transaction} row */
function amount({ amount, declined, reverses }) {
  const remark = [declined && "declined", reverses && `reverses ${reverses}`].filter(Boolean).join(", ");
  const figure = `${reverses && amount ? "−" : ""}${number(amount)}`;
  return html(
    "span",
    {},
    html(declined ? "s" : "span", {}, figure),
    remark && html("div", { class: "warning" }, remark),
  );
}

/** @param {Transaction} row */
const things = ({ shared }) =>
  html("span", {}, ...listed((shared ?? []).map(fromKey).map((thing) => nodeLink(thing, shorten(thing.node)))));

/** @param {Transaction[]} transactions */
export function transactionTable(transactions) {
  /** @type {[string, (row: Transaction) => HTMLElement][]} */
  const used = transactions.some((row) => row.shared) ? [["Used", things]] : [];
  return table(transactions, [
    ["Time, UTC", (row) => moment(row.timestamp), "time"],
    ["From", (row) => nodeLink(sender(row))],
    ["To", (row) => nodeLink(receiver(row))],
    ["Amount", amount, "number"],
    ["Id", (row) => row.id],
    ...used,
  ]);
}

/** @param {Transaction[]} transactions Those in which a thing was used, the newest first. */
export function userTable(transactions) {
  const users = [...Map.groupBy(transactions, (row) => keyOf(sender(row)))];
  return table(users, [
    ["User", ([key]) => nodeLink(fromKey(key))],
    ["Uses", ([, rows]) => number(rows.length), "number"],
    ["Latest, UTC", ([, [latest]]) => latest && moment(latest.timestamp), "time"],
  ]);
}
