// A handful of rival models: `finite`, with its least favourable prior.

import { html } from "../dom.js";
import * as format from "../format.js";
import { createGrid } from "../inputs/grid.js";
import { bars, decisions } from "../views/bars.js";
import { solved } from "./solved.js";

const IDS = ["A", "B", "Probe"];

const grid = createGrid({
  noun: "model",
  columns: IDS.map((name) => ({ name })),
  rows: [["60%", "45%", "50%"], ["60%", "70%", "5%"], ["50%", "65%", "20%"], ["40%", "50%", "45%"]],
  fresh: (rows) => [...rows.at(-1)],
});

function readRate(reader, cell) {
  const rate = reader.number(cell, "share");
  if (rate < 0 || rate > 1) reader.refuse(cell, "must be from 0% to 100%");
  return rate;
}

export default solved({
  name: "Finite class",
  slug: "finite",
  about: "Each row is one model of three success rates, and the first is the estimate. " +
    "Probe is never the best, but it tells models apart.",
  grid,
  inputs: [grid.element],
  gamma: 10,
  takesFloor: true,
  unit: "share",
  amount: format.percent,
  per: "in points of success rate",

  model(reader) {
    const rates = grid.read(reader).map((row) => row.map((cell) => readRate(reader, cell)));
    return { kind: "finite", ids: IDS, family: "bernoulli", models: rates, estimate: rates[0] };
  },

  explain: (_, message) => ({ target: grid.element, message }),

  split({ model }, reply) {
    const rows = decisions(reply, model.ids, (k) => [format.percent(model.estimate[k])]);
    return bars(["Decision", "Estimate", "Traffic"], rows);
  },

  picture({ model }, reply) {
    const best = (rates) => model.ids.filter((_, k) => rates[k] === Math.max(...rates)).join(", ");
    return [
      html("h2", {}, "The least favourable prior"),
      html("p", { class: "hint" },
        "The mix of models that is hardest to play against. The split is a best answer to it."),
      bars(["Model", "Its best", "Prior"], reply.worst_case.map((probability, m) => (
        { name: m ? String(m + 1) : "1 (estimate)", notes: [best(model.models[m])], probability }))),
    ];
  },
});
