// A handful of rival models: `finite`, with its least favourable prior.

import { bars, decisions } from "./bars.js";
import { html } from "./dom.js";
import { editableRows } from "./fields.js";
import * as format from "./format.js";

const IDS = ["A", "B", "Probe"];

const models = editableRows({
  noun: "model",
  numbered: true,
  columns: [
    { name: "Belief", loc: (m) => `model.weights.${m}` },
    ...IDS.map((name, k) => ({ name, loc: (m) => `model.models.${m}.${k}` })),
  ],
  rows: [["50%", "60%", "50%", "5%"], ["30%", "55%", "70%", "45%"], ["20%", "45%", "55%", "8%"]],
  fresh: (rows) => ["0%", ...rows.at(-1).slice(1)],
});

export default {
  name: "Finite class",
  slug: "finite",
  about: "Each row is one model of three success rates. Probe is never the best, " +
    "but it tells the models apart.",
  inputs: [models.element],
  gamma: 3,
  takesFloor: true,
  unit: "share",
  amount: format.percent,
  per: "in points of success rate",

  model(reader) {
    const rows = models.inputs().map((row) => row.map((input) => reader.number(input, "share")));
    return {
      kind: "finite",
      ids: IDS,
      family: "bernoulli",
      models: rows.map((row) => row.slice(1)),
      weights: rows.map((row) => row[0]),
    };
  },

  split({ model }, reply) {
    const rate = (k) => model.models.reduce((sum, rates, m) => sum + model.weights[m] * rates[k], 0);
    const rows = decisions(reply, model.ids, (k) => [format.percent(rate(k))]);
    return bars(["Decision", "Believed rate", "Traffic"], rows);
  },

  picture({ model }, reply) {
    const best = (rates) => model.ids.filter((_, k) => rates[k] === Math.max(...rates)).join(", ");
    return [
      html("h2", {}, "The least favourable prior"),
      html("p", { class: "hint" },
        "The mix of models that is hardest to play against. The split is a best answer to it."),
      bars(["Model", "Best", "Belief", "Prior"], reply.worst_case.map((probability, m) => ({
        name: String(m + 1),
        notes: [best(model.models[m]), format.percent(model.weights[m])],
        probability,
      }))),
    ];
  },
};
