// Nodes, each of which is known by its kind and its id together.

import { address, html } from "./dom.js";

/** @import {Named, Transaction} from "./api.js" */

const ACCOUNT = "account";
/** What stands where the id of a forgotten party was. */
const ERASED = "[erased]";

/** @type {(named: Named) => string} Text that stands for one node and no other. */
export const keyOf = ({ kind, node }) => `${kind}:${node}`;

/** @type {(key: string) => Named} No kind has a colon, and `shared` holds such keys. */
export const fromKey = (key) => ({ kind: key.slice(0, key.indexOf(":")), node: key.slice(key.indexOf(":") + 1) });

/** @type {(row: Transaction) => Named} */
export const sender = (row) => ({ node: row.src, kind: row.src_kind });

/** @type {(row: Transaction) => Named} */
export const receiver = (row) => ({ node: row.dst, kind: row.dst_kind });

/** @type {(named: Named) => string} */
export const nameOf = ({ kind, node }) => (kind === ACCOUNT ? node : `${kind} ${node}`);

/** @type {(named: Named) => string | null} A party that is erased, or that a reversal does not name, has none. */
export const addressOf = ({ kind, node }) => (node && node !== ERASED ? address("node", { id: node, kind }) : null);

/** @type {(kind: string) => HTMLElement | false} */
export const kindTag = (kind) => kind !== ACCOUNT && html("span", { class: "quiet kind" }, `${kind} `);

/** @type {(id: string) => string} */
export const shorten = (id) => (id.length > 13 ? `${id.slice(0, 7)}…${id.slice(-5)}` : id);

/** @type {(named: Named, text?: string) => HTMLElement} */
export function nodeLink(named, text = named.node) {
  const href = addressOf(named);
  return html("span", {}, kindTag(named.kind), href ? html("a", { href }, text) : text);
}
