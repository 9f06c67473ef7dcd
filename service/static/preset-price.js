// A price test: `shaped`, with revenue concave in the price.

import { bars, decisions } from "./bars.js";
import { chart, linearAxis } from "./chart.js";
import { html } from "./dom.js";
import { checkbox, editableRows } from "./fields.js";
import * as format from "./format.js";

const prices = editableRows({
  noun: "price",
  columns: [
    { name: "Price", loc: (i) => `model.points.${i} model.upper.${i}` },
    { name: "Revenue a visitor", loc: (i) => `model.means.${i} model.lower.${i}` },
  ],
  rows: [["4", "1.30"], ["6", "1.74"], ["8", "1.80"], ["10", "2.15"], ["12", "2.08"],
    ["14", "1.86"], ["16", "1.45"]],
  fresh: () => ["", ""],
});

const project = html("input", { type: "checkbox", checked: true });

function readPrice(reader, [priceInput, revenueInput]) {
  const [price, revenue] = [priceInput, revenueInput].map((input) => reader.number(input, "money"));
  if (price <= 0) reader.refuse(priceInput, "must be above 0");
  else if (revenue < 0 || revenue > price) reader.refuse(revenueInput, "must be from 0 to the price");
  return { price, revenue };
}

const exact = (value) => format.number(value, 12);

export default {
  name: "Price curve",
  slug: "price",
  about: "If revenue is concave in the price, each price tells of its neighbours, " +
    "so less exploring is needed.",
  inputs: [prices.element, checkbox(project, "Fit the nearest concave curve")],
  gamma: 10,
  takesBudget: true,
  takesFloor: true,
  unit: "money",
  amount: format.number,
  per: "in revenue a visitor",

  model(reader) {
    const read = prices.inputs().map((row) => readPrice(reader, row));
    const points = read.map((row) => row.price);
    return {
      kind: "shaped",
      points,
      means: read.map((row) => row.revenue),
      shape: ["concave"],
      lower: 0,
      upper: points, // Nobody pays more than the price.
      project: project.checked,
    };
  },

  split({ model }, reply) {
    const rows = decisions(reply, model.points.map(exact), (i) => [exact(model.means[i])]);
    return bars(["Price", "Revenue", "Traffic"], rows);
  },

  picture({ model: { points, means } }, reply, width) {
    const fitted = reply.projected_means ?? means;
    const along = (values) => points.map((x, i) => [x, values[i]]).sort(([a], [b]) => a - b);
    return [
      html("h2", {}, "Revenue a visitor"),
      chart({
        width,
        label: "Revenue a visitor against the price, as entered and as fitted",
        x: linearAxis(points),
        xTitle: "Price",
        y: linearAxis([...means, ...fitted]),
        yText: format.number,
        series: [
          { name: "Concave curve", style: "cost", line: along(fitted) },
          { name: "As entered", style: "observed", dots: along(means) },
        ],
      }),
    ];
  },
};
