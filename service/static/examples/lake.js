// FrozenLake: `tabular_mdp`, where a decision is a policy for a whole episode.

import { html } from "../dom.js";
import * as format from "../format.js";
import { checkbox, field, switchInput, textInput } from "../inputs/fields.js";
import { bars } from "../views/bars.js";
import { lakeModel } from "./lake-model.js";
import { createLakeView } from "./lake-view.js";
import { solved } from "./solved.js";

const MOST_CELLS_A_SIDE = 8;
const MOST_STEPS = 50;

const mapInput = html("textarea",
  { rows: 5, spellcheck: "false", "data-name": "Map" },
  "SFFFF\nFFFHF\nFHFFF\nFFFFG");
const horizonInput = textInput("Horizon", "20");
const slippery = switchInput("Slippery", true);
const view = createLakeView();
const maps = new WeakMap(); // The map that each model was made from.

function mapFault(map) {
  const cells = map.join("");
  if (/[^SFHG]/.test(cells)) return "may hold only the letters S, F, H and G";
  if (cells.split("S").length !== 2) return "needs exactly one S";
  if (!cells.includes("G")) return "needs a G";
  const ragged = map.findIndex((row) => row.length !== map[0].length);
  if (ragged > 0) return `row ${ragged + 1} must have ${map[0].length} cells, like the first`;
  if (Math.max(map.length, map[0].length) > MOST_CELLS_A_SIDE) {
    return `the playground draws at most ${MOST_CELLS_A_SIDE} cells a side`;
  }
}

export default solved({
  name: "FrozenLake",
  slug: "lake",
  about: "Cross the ice to the goal. Each decision is a policy for a whole episode, " +
    "and each exploring policy heads for one cell and move.",
  fields: [mapInput, horizonInput, slippery],
  inputs: [
    field(mapInput, "S start, F frozen, H hole, G goal."),
    field(horizonInput, "Moves in an episode."),
    checkbox(slippery, "Slippery: two moves in three go sideways"),
  ],
  gamma: 100000,
  takesBudget: true,
  unit: "share",
  amount: format.percent,
  per: "in points of success rate",

  model(reader) {
    const map = mapInput.value.toUpperCase().replace(/[^\S\n]/g, "").split("\n").filter(Boolean);
    const [fault, horizon] = [mapFault(map), reader.number(horizonInput, "count")];
    if (horizon < 1 || horizon > MOST_STEPS) reader.refuse(horizonInput, `must be from 1 to ${MOST_STEPS}`);
    if (fault) return reader.refuse(mapInput, fault);
    const model = lakeModel(map, slippery.checked, horizon);
    maps.set(model, map);
    return model;
  },

  explain: (_, message) => ({ target: mapInput, message }),

  split(_, { probabilities, gaps, optimal_value: best, choice }) {
    const row = (name, indices, drawn) => {
      const probability = indices.reduce((sum, i) => sum + probabilities[i], 0);
      const gap = indices.reduce((sum, i) => sum + probabilities[i] * gaps[i], 0) / probability;
      return { name, notes: [format.share(Math.max(best - gap, 0))], probability, drawn };
    };
    const others = [...probabilities.keys()].filter((i) => i !== 0 && i !== choice.index);
    return bars(["Policy", "Reaches the goal", "Episodes"], [
      row("Greedy", [0], choice.index === 0),
      choice.index > 0 && row(`Policy ${choice.index}`, [choice.index], true),
      others.length > 0 && row(`The other ${others.length.toLocaleString("en-US")}`, others),
    ].filter(Boolean));
  },

  picture: ({ model }, reply) => view(maps.get(model), model, reply.choice.policy),
});
