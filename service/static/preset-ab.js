// An A/B test: `bandit` with `counts`.

import { bars, decisions } from "./bars.js";
import { editableRows } from "./fields.js";
import * as format from "./format.js";

function unusedName(rows) {
  let number = rows.length + 1;
  while (rows.some(([name]) => name === `arm ${number}`)) number++;
  return `arm ${number}`;
}

const arms = editableRows({
  noun: "arm",
  columns: [
    { name: "Name", wide: true, loc: (i) => `model.ids.${i}` },
    { name: "Visitors", loc: (i) => `model.counts.${i}` },
    { name: "Conversions", loc: (i) => `model.means.${i}` },
  ],
  rows: [["control", "1,200", "120"], ["blue", "1,150", "131"], ["green", "400", "38"]],
  fresh: (rows) => [unusedName(rows), "0", "0"],
});

function readArm(reader, [name, visitors, conversions]) {
  const [count, successes] = [visitors, conversions].map((input) => reader.number(input, "count"));
  if (!name.value.trim()) reader.refuse(name, "cannot be empty");
  if (successes > count) reader.refuse(conversions, "cannot be more than the visitors");
  return { id: name.value, count, mean: count && successes / count };
}

export default {
  name: "A/B test",
  slug: "ab",
  about: "Enter what each arm has seen so far, and get the split for the next visitors.",
  inputs: [arms.element],
  takesBudget: true,
  takesFloor: true,
  unit: "share",
  amount: format.percent,
  per: "in points of conversion rate",
  include: ["intervals"],

  model(reader) {
    const read = arms.inputs().map((row) => readArm(reader, row));
    return {
      kind: "bandit",
      ids: read.map((arm) => arm.id),
      means: read.map((arm) => arm.mean),
      counts: read.map((arm) => arm.count),
    };
  },

  split({ model }, reply) {
    const { lower, upper } = reply.intervals;
    return bars(["Arm", "Rate", "Plausible", "Traffic"], decisions(reply, model.ids, (i) => [
      model.counts[i] ? format.percent(model.means[i]) : "no data",
      `${format.number(100 * lower[i])}–${format.percent(upper[i])}`,
    ]));
  },
};
