// The headline figures of a reply.

import { html } from "../dom.js";
import * as format from "../format.js";

export function summary(preset, request, reply) {
  const { value, exact, gamma } = reply.certificate;
  const source = "gamma" in request ? "as sent"
    : "regret_budget" in request ? "found from the budget" : "set from the table";
  const scale = gamma === reply.gamma ? "" : ` at γ\u00a0=\u00a0${format.number(gamma)}`;
  const claim = `${exact ? "the" : "bounds the"} worst case of regret − γ·divergence${scale}`;
  return [
    figure("gamma", "γ", format.number(reply.gamma), source),
    figure("cost", "Cost of exploring", preset.amount(reply.expected_gap),
      `expected gap, ${preset.per}`),
    value === null
      ? figure("certificate", "Certificate", "none", "no finite bound is proven")
      : figure("certificate", "Certificate", preset.amount(value), claim),
  ];
}

function figure(name, title, value, note) {
  return html("div", { class: name },
    html("dt", {}, title), html("dd", { class: "figure" }, value), html("dd", { class: "hint" }, note));
}
