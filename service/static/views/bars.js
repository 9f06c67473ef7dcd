// A distribution, as a table with a bar in each row.

import { html, table } from "../dom.js";
import * as format from "../format.js";

/** A row is {name, notes, probability, drawn}. `headings` has one for the name and each note. */
export function bars(headings, rows) {
  const element = table(headings, rows.map(({ name, notes = [], probability, drawn }) => [
    html("span", {},
      html("bdi", {}, name), drawn && " ", drawn && html("span", { class: "drawn" }, "drawn")),
    ...notes,
    html("div", { class: "bar", title: String(probability) },
      html("span", { class: "track", "--share": probability }),
      html("span", { class: "share" }, format.share(probability))),
  ]));
  element.className = "bars";
  return element;
}

/** The rows of a reply's own distribution. `notes` gives a decision's notes from its index. */
export function decisions(reply, names, notes) {
  return reply.probabilities.map((probability, i) => (
    { name: names[i], notes: notes(i), probability, drawn: i === reply.choice.index }));
}
