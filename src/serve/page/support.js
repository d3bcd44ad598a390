// The support set, and its latest changes.

import { fetchJson } from "./api.js";
import { html, moment, quiet, section, table } from "./dom.js";
import { nodeLink } from "./nodes.js";

/** @import {SupportChange} from "./api.js" */

export async function supportView() {
  /** @type {{members: SupportChange[], changes: SupportChange[]}} */
  const { members, changes } = await fetchJson("support");
  /** @type {(title: string, label: number) => HTMLElement} */
  const ofClass = (title, label) => {
    const own = members.filter((member) => member.label === label);
    const list = table(own, [
      ["Node", (member) => nodeLink(member)],
      ["Since, UTC", (member) => moment(member.timestamp), "time"],
    ]);
    return section(`${title}: ${own.length}`, list);
  };
  const history = table(changes, [
    ["Node", (change) => nodeLink(change)],
    ["Change", ({ change, label }) => `${change} as ${label === 1 ? "anomalous" : "normal"}`],
    ["Time, UTC", (change) => moment(change.timestamp), "time"],
    ["Version", (change) => String(change.support_version), "number"],
  ]);
  return [
    html("h1", {}, "Support set"),
    quiet("The labelled nodes that others are compared with."),
    html(
      "div",
      { class: "columns" },
      html("div", {}, ofClass("Anomalous", 1), ofClass("Normal", 0)),
      section("Latest changes", history),
    ),
  ];
}
