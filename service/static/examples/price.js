// A price test: `shaped`, with revenue concave in the price.

import { html } from "../dom.js";
import * as format from "../format.js";
import { checkbox, switchInput } from "../inputs/fields.js";
import { createGrid } from "../inputs/grid.js";
import { bars, decisions } from "../views/bars.js";
import { chart, linearAxis } from "../views/chart.js";
import { solved } from "./solved.js";

const FIT = "Fit the nearest concave curve";

const grid = createGrid({
  noun: "price",
  columns: [{ name: "Price" }, { name: "Revenue a visitor" }],
  rows: [["4", "1.30"], ["6", "1.74"], ["8", "1.80"], ["10", "2.15"], ["12", "2.08"],
    ["14", "1.86"], ["16", "1.45"]],
  fresh: () => ["", ""],
});

const project = switchInput(FIT, true);
let rows = [];

function readPrice(reader, [priceInput, revenueInput]) {
  const [price, revenue] = [priceInput, revenueInput].map((input) => reader.number(input, "money"));
  if (price <= 0) reader.refuse(priceInput, "must be above 0");
  else if (revenue < 0 || revenue > price) reader.refuse(revenueInput, "must be from 0 to the price");
  return { price, revenue };
}

const exact = (value) => format.number(value, 12);

export default solved({
  name: "Price curve",
  slug: "price",
  about: "If revenue is concave in the price, each price tells of its neighbours, " +
    "so less exploring is needed.",
  grid,
  fields: [project],
  inputs: [grid.element, checkbox(project)],
  gamma: 10,
  takesBudget: true,
  takesFloor: true,
  unit: "money",
  amount: format.number,
  per: "in revenue a visitor",

  model(reader) {
    rows = grid.read(reader);
    const read = rows.map((row) => readPrice(reader, row));
    const points = read.map((row) => row.price);
    points.forEach((price, i) => {
      const first = points.indexOf(price);
      if (first >= 0 && first < i) reader.refuse(rows[i][0], `is already in row ${rows[first][0].row}`);
    });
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

  explain(_, message) {
    const dip = /not concave across the points at indices (\d+), (\d+), (\d+)/.exec(message);
    if (!dip) return { target: grid.element, message };
    const [left, middle, right] = dip.slice(1).map((index) => rows[index]);
    const line = `the line from row ${left[0].row} to row ${right[0].row}`;
    return { target: middle[1], message: `is below ${line}. Raise it, or tick “${FIT}”.` };
  },

  split({ model }, reply) {
    return bars(["Price", "Revenue", "Traffic"],
      decisions(reply, model.points.map(exact), (i) => [exact(model.means[i])]));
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
});
