// The plot of scores, and the picture of where money went.

import { counted, moment, quiet, svg } from "./dom.js";
import { addressOf, fromKey, keyOf, nameOf, receiver, sender, shorten } from "./nodes.js";

/** @import {Named, Point, Transaction} from "./api.js" */
/** @typedef {{x: number, y: number}} Spot */

const WIDTH = 600;
const ROW = 30;
/** The most parties drawn on each side, and in the middle. The rest of a side are drawn as one. */
const SIDE = 10;
const MIDDLE = 12;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * @param {Point[]} scores The newest first.
 * @param {Point[]} alerts
 */
export function scorePlot(scores, alerts) {
  const [last, first] = [scores[0], scores.at(-1)];
  if (!first || !last) return quiet("No score is stored.");
  const times = [...scores, ...alerts].map((point) => Date.parse(point.timestamp));
  const [start, end] = [Math.min(...times), Math.max(...times)];
  /** @type {(score: number) => number} */
  const y = (score) => 160 - 150 * score;
  /** @type {(point: Point) => {cx: number, cy: number}} */
  const at = ({ timestamp, score }) => ({
    cx: 35 + (555 * (Date.parse(timestamp) - start)) / (end - start || 1),
    cy: y(score),
  });
  /** @type {(time: number) => string} */
  const date = (time) => moment(new Date(time).toISOString());
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 185`, role: "img", "aria-label": "The score over time", class: "quiet" },
    ...[0, 0.5, 1].flatMap((score) => [
      svg("line", { class: "grid", x1: 35, x2: 590, y1: y(score), y2: y(score) }),
      svg("text", { x: 28, y: y(score) + 4, "text-anchor": "end" }, String(score)),
    ]),
    svg("text", { x: 35, y: 180 }, date(start)),
    svg("text", { x: 590, y: 180, "text-anchor": "end" }, date(end)),
    svg("polyline", {
      points: scores
        .map(at)
        .map(({ cx, cy }) => `${cx},${cy}`)
        .join(" "),
    }),
    svg("circle", { ...at(last), r: 3 }),
    ...alerts.map((alert) => svg("circle", { ...at(alert), r: 5, class: "subject" }, svg("title", {}, "Alert"))),
  );
}

/**
 * Payers on the left, the subjects in the middle, and payees on the right.
 * @param {Named[]} subjects
 * @param {Transaction[]} transactions
 */
export function flowPicture(subjects, transactions) {
  const middle = subjects.slice(0, MIDDLE).map(keyOf);
  const shown = payments(transactions).filter(
    ({ src, dst }) => src !== dst && (middle.includes(src) || middle.includes(dst)),
  );
  if (shown.length === 0) return quiet("No payment with another node is stored.");
  const hasAmounts = shown.some((row) => row.amount !== 0);
  /** @type {(row: Payment) => number} */
  const size = (row) => (hasAmounts ? row.amount : 1);
  /** @type {(total: number) => string} */
  const inWords = (total) => `${COMPACT.format(total)}${hasAmounts ? "" : "×"}`;

  const payers = largest(shown.filter((row) => !middle.includes(row.src)).map((row) => [row.src, size(row)]));
  const payees = largest(shown.filter((row) => !middle.includes(row.dst)).map((row) => [row.dst, size(row)]));
  const height = ROW * Math.max(payers.length, payees.length, 1.5 * middle.length) + 2 * ROW;
  /** @type {(x: number, index: number, count: number) => Spot} */
  const spot = (x, index, count) => ({ x, y: ROW + ((index + 0.5) * (height - 2 * ROW)) / count });
  /** @type {(node: string, x: number, side: Party[]) => Spot} */
  const place = (node, x, side) =>
    middle.includes(node)
      ? spot(WIDTH / 2, middle.indexOf(node), middle.length)
      : spot(
          x,
          side.findIndex((party) => party.nodes.includes(node)),
          side.length,
        );

  /** @type {Map<string, {from: Spot, to: Spot, total: number}>} */
  const flows = new Map();
  for (const row of shown) {
    const [from, to] = [place(row.src, 150, payers), place(row.dst, 450, payees)];
    const key = JSON.stringify([from, to]);
    flows.set(key, { from, to, total: size(row) + (flows.get(key)?.total ?? 0) });
  }
  const most = Math.max(...[...flows.values()].map((flow) => flow.total));

  /** @type {(side: Party[], x: number, kind: string) => SVGElement[]} */
  const drawSide = (side, x, kind) =>
    side.map(({ nodes, total }, index) => {
      const [{ y }, isLeft] = [spot(x, index, side.length), kind === "in"];
      const text = { x: x + (isLeft ? -9 : 9), y: y + 4, "text-anchor": isLeft ? "end" : "start" };
      const [name, amount] = [
        nodes.length > 1 ? counted(nodes.length, "other") : shorten(fromKey(nodes[0] ?? "").node),
        inWords(total),
      ];
      const label = svg("text", text, isLeft ? `${name} · ${amount}` : `${amount} · ${name}`);
      return svg(
        "g",
        { class: kind },
        svg("circle", { cx: x, cy: y, r: 4 }),
        nodes.length > 1 ? label : link(nodes[0] ?? "", label),
      );
    });
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "group", "aria-label": "Where money came from and went" },
    svg("text", { x: 141, y: 16, "text-anchor": "end", class: "quiet" }, "Paid in by"),
    svg("text", { x: 459, y: 16, class: "quiet" }, "Paid out to"),
    ...[...flows.values()].map(({ from, to, total }) =>
      arrow(from, to, 0.7 + 6 * Math.sqrt(total / most), inWords(total)),
    ),
    ...drawSide(payers, 150, "in"),
    ...drawSide(payees, 450, "out"),
    ...middle.map((node, index) => {
      const { x, y } = spot(WIDTH / 2, index, middle.length);
      const label = svg("text", { x, y: y - 13, "text-anchor": "middle", class: "label" }, shorten(fromKey(node).node));
      return svg("g", { class: "subject" }, svg("circle", { cx: x, cy: y, r: 7 }), link(node, label));
    }),
  );
}

/** @typedef {{src: string, dst: string, amount: number}} Payment */

/**
 * The money that moved and stayed, between keys. A reversal of a payment that is not among them takes nothing off.
 * @param {Transaction[]} transactions
 * @returns {Payment[]}
 */
function payments(transactions) {
  const moved = transactions.filter((row) => !row.declined);
  return moved.flatMap((row) => {
    const reversals = moved.filter((other) => other.reverses === row.id);
    const amount = reversals.reduce((left, reversal) => left - reversal.amount, Math.abs(row.amount));
    const isVoid = row.reverses || (reversals.length > 0 && amount <= 1e-9 * Math.abs(row.amount));
    return isVoid ? [] : [{ src: keyOf(sender(row)), dst: keyOf(receiver(row)), amount }];
  });
}

/** @typedef {{nodes: string[], total: number}} Party */

/**
 * The parties of one side, the largest first, and then all the rest as one.
 * @param {[node: string, size: number][]} sizes
 * @returns {Party[]}
 */
function largest(sizes) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const [node, size] of sizes) totals.set(node, size + (totals.get(node) ?? 0));
  const parties = [...totals].map(([node, total]) => ({ nodes: [node], total })).sort((a, b) => b.total - a.total);
  const rest = parties.splice(SIDE);
  const total = rest.reduce((sum, party) => sum + party.total, 0);
  return rest.length > 0 ? [...parties, { nodes: rest.flatMap((party) => party.nodes), total }] : parties;
}

/**
 * A curve with a head half-way. Between two subjects it bows to the right going down, and to the left going up.
 * @type {(from: Spot, to: Spot, width: number, title: string) => SVGElement}
 */
function arrow(from, to, width, title) {
  const [across, down] = [to.x - from.x, to.y - from.y];
  const bow = across === 0 ? Math.sign(down) * (25 + Math.abs(down) / 4) : 0;
  const [first, second] = [from.x + across / 2 + bow, to.x - across / 2 + bow];
  const angle = (Math.atan2(down, across / 2) * 180) / Math.PI;
  const transform = `translate(${from.x + across / 2 + 0.75 * bow} ${from.y + down / 2}) rotate(${angle}) scale(${3 + width / 2})`;
  return svg(
    "g",
    { class: across === 0 ? "within" : to.x === WIDTH / 2 ? "in" : "out" },
    svg("title", {}, title),
    svg("path", {
      class: "flow",
      "stroke-width": width,
      d: `M${from.x} ${from.y}C${first} ${from.y} ${second} ${to.y} ${to.x} ${to.y}`,
    }),
    svg("polygon", { points: "1.2,0 -0.8,0.9 -0.8,-0.9", transform }),
  );
}

/** @type {(key: string, label: SVGElement) => SVGElement} */
function link(key, label) {
  const [href, title] = [addressOf(fromKey(key)), svg("title", {}, nameOf(fromKey(key)))];
  return href ? svg("a", { href }, title, label) : svg("g", {}, title, label);
}
